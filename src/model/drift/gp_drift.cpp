#include "base/pack_math.hpp"
#include "linalg/product.hpp"
#include "model/drift/gaussian_process.hpp"

namespace hsde {
namespace {

template <class T>
class GpKernel;

/// The mean of a GaussianProcess, or a draw of it.
class GpDrift : public DriftWith<GpDrift, GpKernel> {
 public:
  GpDrift(const GpSpec& spec, const ModelSpec& model, Parameters& parameters, Index inputs)
      : process_(spec, model, parameters, inputs) {}

  [[nodiscard]] const GaussianProcess* process() const override { return &process_; }

  /// It starts at zero. Its inducing points wait for the data.
  void start(Parameters& /*parameters*/, const DriftOptions& /*given*/,
             const StartingPoint& /*start*/) const override {}
  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    process_.describe(parameters, units, arrays);
  }
  void to_kernel(const Parameters& /*parameters*/, std::span<double> values) const override {
    process_.to_kernel(values);
  }
  void from_kernel(const Parameters& parameters, std::span<double> gradient) const override {
    process_.from_kernel(parameters, gradient);
  }

 private:
  GaussianProcess process_;
};

/// f = sum over the inducing points z of w a, with a = exp(-sum_j p_j (x_j - z_j)^2 / 2). With
/// r_j = -p_j (x_j - z_j), the derivatives of a are
///
///     a_j = r_j a,   a_jk = r_j a_k - p_j [j = k] a,   a_jkl = r_j a_kl - p_j ([j = k] a_l + [j =
///     l] a_k)
template <class T>
class GpKernel final : public DriftKernel<T> {
 public:
  GpKernel(const GpDrift& drift, WorkingParameters<T>& parameters, const JetShape& shape)
      : shape_(shape),
        waves_(drift.process()->waves->kernel(parameters, shape)),
        wave_amplitudes_(parameters[drift.process()->wave_amplitudes]),
        w_(parameters[drift.process()->coefficients]),
        p_(parameters[drift.process()->log_lengths]),
        z_(parameters[drift.process()->inducing]),
        w_bar_(parameters.bar(drift.process()->coefficients)),
        p_bar_(parameters.bar(drift.process()->log_lengths)),
        x_(z_.cols, shape.points()),
        x_bar_(z_.cols, shape.points()),
        bumps_(z_.rows, shape.columns()),
        bumps_bar_(z_.rows, shape.columns()),
        r_(1 + shape.directions()),
        r_bar_(1 + z_.cols) {}

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    assign(x_.middle_rows(0, w_.rows), at.state);
    for (Index u = 0; w_.rows + u < x_.rows; ++u)
      fill(x_.middle_rows(w_.rows + u, 1), at.inputs(u));
    for (Index m = 0; m < z_.rows; ++m) {
      for (Index point = 0; point < x_.cols; ++point) {
        Pack<T> square = 0;
        for (Index j = 0; j < x_.rows; ++j) {
          const Pack<T> offset = x_(j, point) - z_(m, j);
          square += p_(j) * offset * offset;
        }
        bumps_(m, point) = exp(T{-0.5} * min(square, 120));
      }
      if (shape_.order() > 0) differentiate(m);
    }
    multiply(jet, w_, bumps_, Store::add);
    if (is_drawn()) waves_->forward(at, jet);
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    multiply(bumps_bar_, w_.transposed(), jet_bar);
    multiply(w_bar_, jet_bar, bumps_.transposed(), Store::add);
    fill(x_bar_, 0);
    for (Index m = 0; m < z_.rows; ++m) {
      if (shape_.order() > 0) differentiate_adjoint(m);
      for (Index point = 0; point < x_.cols; ++point) {
        const Pack<T> log_bar = bumps_bar_(m, point) * bumps_(m, point);
        for (Index j = 0; j < x_.rows; ++j) {
          const Pack<T> offset = x_(j, point) - z_(m, j);
          x_bar_(j, point) -= p_(j) * (log_bar * offset + r_bar_(1 + j));
          p_bar_(j) -= offset * (T{0.5} * log_bar * offset + r_bar_(1 + j));
        }
      }
    }
    add(state_bar, x_bar_.middle_rows(0, w_.rows));
    if (is_drawn()) waves_->backward(jet_bar, state_bar);
  }

 private:
  [[nodiscard]] bool is_drawn() const { return wave_amplitudes_(0) != 0; }

  // In both of these, j, k and l are columns of the jet: one more than their coordinates.

  void differentiate(Index m) {
    Pack<T>* const a = &bumps_(m, 0);
    for (Index j = 1; j < r_.rows; ++j) {
      r_(j) = p_(j - 1) * (z_(m, j - 1) - x_(j - 1));
      a[j] = r_(j) * a[0];
    }
    for (const auto& [jk, j, k] : shape_.seconds()) a[jk] = r_(j) * a[k] - p_if(j, k) * a[0];
    for (const auto& [jkl, jk, jl, kl, j, k, l] : shape_.thirds())
      a[jkl] = r_(j) * a[kl] - p_if(j, k) * a[l] - p_if(j, l) * a[k];
  }

  void differentiate_adjoint(Index m) {
    const Pack<T>* const a = &bumps_(m, 0);
    Pack<T>* const bar = &bumps_bar_(m, 0);
    for (Index j = 1; j < r_.rows; ++j) {
      r_(j) = p_(j - 1) * (z_(m, j - 1) - x_(j - 1));
      r_bar_(j) = 0;
    }
    const auto of_r = [&](Index out, Index j, Index in) {
      r_bar_(j) += bar[out] * a[in];
      bar[in] += bar[out] * r_(j);
    };
    const auto of_p = [&](Index out, Index j, Index k, Index in) {
      if (j != k) return;
      p_bar_(j - 1) -= bar[out] * a[in];
      bar[in] -= bar[out] * p_(j - 1);
    };
    for (const auto& [jkl, jk, jl, kl, j, k, l] : shape_.thirds()) {
      of_r(jkl, j, kl);
      of_p(jkl, j, k, l);
      of_p(jkl, j, l, k);
    }
    for (const auto& [jk, j, k] : shape_.seconds()) {
      of_r(jk, j, k);
      of_p(jk, j, k, 0);
    }
    for (Index j = 1; j < r_.rows; ++j) of_r(j, j, 0);
  }

  [[nodiscard]] T p_if(Index j, Index k) const { return j == k ? p_(j - 1) : 0; }

  JetShape shape_;
  std::unique_ptr<DriftKernel<T>> waves_;
  Shared<T> wave_amplitudes_, w_, p_, z_;
  Lanes<T> w_bar_, p_bar_;
  Batch<T> x_, x_bar_;          // [K + U, points]: the states, and the inputs
  Batch<T> bumps_, bumps_bar_;  // [M, columns]: the jet of each a
  Batch<T> r_, r_bar_;
};

}  // namespace

std::unique_ptr<Drift> make_drift(const GpSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  std::vector<std::unique_ptr<Drift>> terms;
  terms.push_back(std::make_unique<GpDrift>(spec, model, parameters, units.inputs.size()));
  return make_confined_drift(std::move(terms), model.dim, parameters);
}

}  // namespace hsde
