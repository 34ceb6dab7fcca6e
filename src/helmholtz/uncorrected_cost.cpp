#include <limits>

#include "helmholtz/path_cost.hpp"
#include "linalg/product.hpp"

namespace hsde {
namespace {

/// h = 0. The cost then depends on the gauge, and the gauge on the coordinates: it is taken in the
/// user's.
template <class T>
class UncorrectedCost final : public PathCost<T> {
 public:
  UncorrectedCost(ModelKernels<T>& model, const PathSettings& settings, Blocks blocks)
      : diffusion_(&model.diffusion),
        user_(model.model->dim(), true),
        frame_(blocks),
        reference_(settings.gauge, model.model->dim()),
        states_(model, settings.scoring, Purpose::scoring) {
    const Index dim = model.model->dim();
    const std::vector<double>& scale = model.model->units.states.scale;
    // A common factor changes nothing. Scales too far apart would round the least eigenvalue of S
    // away, so their ratio is capped: that is another gauge, and as valid.
    const double largest = *std::max_element(scale.begin(), scale.end());
    const double max_ratio = std::pow(std::numeric_limits<T>::epsilon(), -0.25);
    for (Index i = 0; i < dim; ++i) {
      const double ratio = std::min(largest / scale[i], max_ratio);
      user_.basis(i, i) = static_cast<T>(ratio);
      user_.inverse(i, i) = static_cast<T>(1 / ratio);
    }
    for (auto* batch : {&framed_, &residual_, &white_}) *batch = Batch<T>(dim, states_.count());
    for (auto* batch : {&sigma_, &sigma_bar_}) *batch = Batch<T>(dim, dim);
  }

  void prepare(const Site<T>& site) override {
    site_ = site;
    frame_.enter(*site.q, user_);
    const Coordinates<T>& g = diffusion_->whitened();
    g.apply(frame_.blocks, sigma_, g.basis, g.basis.transposed());
    frame_.congruence(reference_.sigma, sigma_);
    reference_.solve(frame_);
  }

  Pack<T> cost(Pack<T> weight, Marginal<T>* q_bar) override {
    const Coordinates<T>& g = diffusion_->whitened();
    Pack<T> total = 0;
    for (Index first = 0; first < states_.rule().size(); first += states_.count()) {
      states_.evaluate(first, site_, frame_);
      reference_drift(states_.deviation, residual_);
      for_each_entry(residual_, [&](Index i, Index j) {
        residual_(i, j) = states_.jet(i, j) - residual_(i, j);
      });
      g.apply(white_, g.inverse, residual_);
      for (Index j = 0; j < white_.cols; ++j) {
        const Pack<T> fraction = weight * static_cast<T>(states_.rule().weight(first + j));
        total += T{0.5} * fraction * dot<T>(white_.column(j), white_.column(j));
        assign(white_.column(j), white_.column(j), fraction);
      }
      if (q_bar != nullptr) pull_back_states();
    }
    if (q_bar != nullptr) {
      reference_.pull_back(frame_);
      frame_.congruence_adjoint(sigma_bar_, reference_.sigma_bar);
      diffusion_->add_gradient(frame_.blocks, 2, sigma_bar_, sigma_);
      frame_.leave(*q_bar);
    }
    return total;
  }

  void posterior_drift(ConstLanes<T> x, Lanes<T> out) override {
    assign(out, x);
    add(out, site_.q->mean, -1);
    frame_.blocks.multiply_left(white_.column(0), frame_.inverse, out);
    reference_drift(white_.column(0), out);
  }

  [[nodiscard]] Pack<T> squared_stiffness() const override {
    return dot<T>(reference_.matrix, reference_.matrix);
  }

 private:
  /// out = f_q = F (m' + A u), with m' and u in the frame.
  void reference_drift(ConstLanes<T> deviation, Lanes<T> out) {
    const Lanes<T> framed = framed_.columns(0, out.cols);
    frame_.blocks.multiply_left(framed, reference_.matrix, deviation);
    add_to_columns(framed, frame_.mean_rate);
    frame_.blocks.multiply_left(out, frame_.basis, framed);
  }

  /// From the gradient of the whitened residual, in `white_`.
  void pull_back_states() {
    const Coordinates<T>& g = diffusion_->whitened();
    g.apply(states_.jet_bar, g.inverse.transposed(), white_);
    diffusion_->add_gradient(-1, states_.jet_bar, residual_);
    frame_.blocks.multiply_left(framed_, frame_.basis.transposed(), states_.jet_bar);
    assign(framed_, framed_, -1);
    add_columns(frame_.mean_rate_bar, framed_);
    frame_.blocks.multiply_result(reference_.matrix_bar, framed_, states_.deviation.transposed(),
                                  Store::add);
    frame_.blocks.multiply_left(states_.deviation_bar, reference_.matrix.transposed(), framed_);
    states_.pull_back(frame_);
  }

  DiffusionKernel<T>* diffusion_;
  Coordinates<T> user_;
  Eigenframe<T> frame_;
  ReferenceDrift<T> reference_;
  States<T> states_;
  Site<T> site_;
  Batch<T> framed_, residual_, white_;
  Batch<T> sigma_, sigma_bar_;  // G G^T
};

}  // namespace

template <class T>
std::unique_ptr<PathCost<T>> make_uncorrected_cost(ModelKernels<T>& model,
                                                   const PathSettings& settings, Blocks blocks) {
  return std::make_unique<UncorrectedCost<T>>(model, settings, blocks);
}

template std::unique_ptr<PathCost<double>> make_uncorrected_cost(ModelKernels<double>&,
                                                                 const PathSettings&, Blocks);
template std::unique_ptr<PathCost<float>> make_uncorrected_cost(ModelKernels<float>&,
                                                                const PathSettings&, Blocks);

}  // namespace hsde
