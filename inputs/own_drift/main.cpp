// Fits the three constants of Rosenzweig and MacArthur's model to counts of prey and predators,
// saves the model, loads it again, and forecasts.
//
//     mpirun -n 2 own_drift inputs/data/predator_prey.csv own_drift.run

#include <array>
#include <cmath>
#include <hsde/drift.hpp>
#include <hsde/fit.hpp>
#include <hsde/runtime.hpp>
#include <iostream>

namespace {

/// In the logarithms x of the prey n and the predators p:
///
///     x0' = 1 - n / capacity - attack p / (1 + n),    x1' = attack n / (1 + n) - death
class PredatorPrey final : public hsde::UserDrift {
 public:
  [[nodiscard]] Signature signature() const override {
    return {2, {{"capacity", 3}, {"attack", 1}, {"death", 0.5}}};
  }

  void value(const Point& at, std::span<double> f) const noexcept override {
    const auto [n, p, capacity, attack, death] = unpack(at);
    f[0] = 1 - n / capacity - attack * p / (1 + n);
    f[1] = attack * n / (1 + n) - death;
  }

  void derivatives(const Point& at, std::span<double> by_state,
                   std::span<double> by_parameter) const noexcept override {
    const auto [n, p, capacity, attack, death] = unpack(at);
    const double saturation = n / ((1 + n) * (1 + n));
    by_state[0] = -n / capacity + attack * p * saturation;
    by_state[1] = -attack * p / (1 + n);
    by_state[2] = attack * saturation;
    by_parameter[0] = n / (capacity * capacity);
    by_parameter[1] = -p / (1 + n);
    by_parameter[4] = n / (1 + n);
    by_parameter[5] = -1;
  }

 private:
  static std::array<double, 5> unpack(const Point& at) {
    return {std::exp(at.state[0]), std::exp(at.state[1]), at.parameters[0], at.parameters[1],
            at.parameters[2]};
  }
};

void run(const char* data, const char* out) {
  hsde::Options options;
  options.data.path = {data};
  options.data.transform = "log";
  options.model.drift.user = std::make_shared<PredatorPrey>();
  const hsde::GradientCheck check = hsde::check_gradient(*options.model.drift.user, {0.3, -0.2});
  if (!check.passed) throw std::runtime_error(check.worst);

  const hsde::Fit fit = hsde::fit(MPI_COMM_WORLD, options);
  hsde::save(MPI_COMM_WORLD, fit.fitted, out, true);

  // A later program, on any number of ranks, needs only the folder and the drift's code.
  const hsde::FittedModel model = hsde::load(MPI_COMM_WORLD, out, std::make_shared<PredatorPrey>());
  const hsde::Forecast ahead = hsde::forecast(MPI_COMM_WORLD, model, {.horizon = 5, .step = 5});

  int rank = 0;
  if (MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS || rank != 0) return;
  for (const std::string name : {"capacity", "attack", "death"}) {
    std::cout << name << " = " << model.parameters().at("drift." + name).values[0] << '\n';
  }
  const auto& [low, median, high] = ahead.quantiles;
  for (std::size_t d = 0; d < ahead.channels.size(); ++d) {
    std::cout << ahead.channels[d] << " at time " << ahead.time[0] << ": " << median[d] << ", from "
              << low[d] << " to " << high[d] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("Usage: own_drift DATA RUN");
  const hsde::Runtime runtime;
  run(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
