#include "predict/runaway_rates.hpp"

#include <fmt/format.h>

#include "model/ceiling.hpp"

namespace hsde {

RunawayRates::RunawayRates(const Model& model, const ObservationOptions& options)
    : model_(&model),
      unbounded_(options.kind == "poisson" && !has_ceiling(options)),
      largest_(model.channels()) {}

void RunawayRates::review(const Dataset& data, const Notify& notify) const {
  constexpr double most_excess = 20;
  if (!unbounded_) return;
  const Communicator& comm = data.comm();
  const Index channels = model_->channels();
  const Numbers values = data.fetch(comm.share_of(std::ssize(data.timeline().time)));
  Numbers counts(channels, 1);
  for (Index i = 0; i < std::ssize(values); ++i) {
    counts[i % channels] = std::fmax(counts[i % channels], values[i]);
  }
  comm.reduce(counts, MPI_MAX);

  const double exposure = model_->parameters[model_->parameters.slot("observation.exposure")](0);
  Numbers rates = to_numbers(
      exposure * as_vector(largest_).cwiseProduct(as_vector(model_->units.channels.scale)));
  comm.reduce(rates, MPI_MAX);
  Index worst = 0;
  if (as_vector(rates).cwiseQuotient(as_vector(counts)).maxCoeff(&worst) < most_excess) return;
  notify(fmt::format(
      R"(A path of "{}" expects {:.3g} counts in a row, and the data have at most {:g}. If counts )"
      R"(cannot grow so, fit with model.observation.link = "logistic".)",
      data.channels()[worst], rates[worst], counts[worst]));
}

}  // namespace hsde
