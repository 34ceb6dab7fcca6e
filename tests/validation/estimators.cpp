// Usage: hsde_estimators RUN
// At the run's model and posterior, prints how far each estimate of the Hermite coefficients raises
// the nELBO above accurate coefficients of the same degree, as a Markdown table in nats a trial.

#include <fmt/format.h>

#include "hsde/fitted_model.hpp"
#include "hsde/runtime.hpp"
#include "inference/estimate.hpp"
#include "inference/fitted.hpp"

namespace hsde {
namespace {

std::string table_of(const Problem& problem) {
  const Index dim = problem.model->dim();
  const auto trials = static_cast<double>(problem.trial_times.trials.size());
  std::string table =
      "| Degree | Accurate nELBO | Taylor | Stein order | 1 draw | 4 draws | 16 draws | 3 nodes |\n"
      "|---|---|---|---|---|---|---|---|\n";
  for (int degree = 1; degree <= 3; ++degree) {
    // All use the same times and scored states, whose noise cancels in a difference.
    const auto nelbo = [&](int stein_order, const StateRule& rule) {
      const PathSettings settings{degree, Gauge::sqrt, stein_order, rule, StateRule::antithetic(2)};
      return estimate_nelbo(problem, *problem.model, settings, {8, 2}).value / trials;
    };
    const double accurate = nelbo(3, StateRule::quadrature(dim, 4));
    table += fmt::format("| {} | {:.2f} | {:+.2f} ", degree, accurate,
                         nelbo(3, StateRule::mean()) - accurate);
    for (int order = 0; order <= std::min(degree, 2); ++order) {
      table += fmt::format("{}| {} |", order > 0 ? "| | | " : "", order);
      for (const StateRule& rule : {StateRule::random(1), StateRule::random(4),
                                    StateRule::random(16), StateRule::quadrature(dim, 3)}) {
        table += fmt::format(" {:+.2f} |", nelbo(order, rule) - accurate);
      }
      table += '\n';
    }
  }
  return table;
}

}  // namespace
}  // namespace hsde

int main(int count, char** arguments) try {
  if (count != 2) hsde::refuse("Usage: hsde_estimators RUN");
  const hsde::Runtime runtime;
  const hsde::Communicator comm(MPI_COMM_WORLD);
  const hsde::FittedModel run = hsde::load(comm.get(), arguments[1]);
  const auto data = run.contents().data_on(comm);
  const std::string table = hsde::table_of(*run.contents().problem(data));
  if (comm.is_root()) fmt::print("{}", table);
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
