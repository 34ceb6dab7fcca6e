#pragma once

#include "hsde/drift.hpp"
#include "hsde/options.hpp"

namespace hsde {

/// S' = -beta S I / N, and I' = beta S I / N - gamma I, among N = 763 people.
class Epidemic final : public UserDrift {
 public:
  static constexpr double people = 763;

  Epidemic(double beta, double gamma) : beta_(beta), gamma_(gamma) {}

  [[nodiscard]] Signature signature() const override {
    return {2, {{"beta", beta_}, {"gamma", gamma_}}};
  }
  void value(const Point& at, std::span<double> f) const noexcept override {
    f[0] = -at.parameters[0] * at.state[0] * at.state[1] / people;
    f[1] = -f[0] - at.parameters[1] * at.state[1];
  }
  void derivatives(const Point& at, std::span<double> by_state,
                   std::span<double> by_parameter) const noexcept override {
    by_state[2] = at.parameters[0] * at.state[1] / people;
    by_state[0] = -by_state[2];
    by_state[1] = -at.parameters[0] * at.state[0] / people;
    by_state[3] = -by_state[1] - at.parameters[1];
    by_parameter[2] = at.state[0] * at.state[1] / people;
    by_parameter[0] = -by_parameter[2];
    by_parameter[3] = -at.state[1];
  }

  /// Only I is seen. The deck says where the states start, and nothing of how to train.
  [[nodiscard]] static Options options(double beta, double gamma) {
    Options options;
    options.model.drift.user = std::make_shared<Epidemic>(beta, gamma);
    options.model.observation.matrix = {{0, 1}};
    options.model.initial = {{759, 3}, {{4, 0}, {0, 4}}};
    options.model.fixed = {"observation.matrix", "observation.offset", "initial"};
    return options;
  }

 private:
  double beta_, gamma_;
};

}  // namespace hsde
