#include "helmholtz/coefficients.hpp"
#include "helmholtz/path_cost.hpp"
#include "helmholtz/projection.hpp"
#include "helmholtz/varying_noise.hpp"
#include "linalg/product.hpp"

namespace hsde {
namespace {

/// In the whitened eigenframe the residual is n - P u, where n is what the projections leave of f:
///
///     n = f - m' - J u - (fields of degrees 2 and 3),   c = E[|n|^2 / 2 - n . P u] + tr(P S P) / 2
///
/// The last term is the largest, and is exact: only the first is sampled. Degree 0, which comes
/// here if G varies, takes J = 0.
template <class T>
class CorrectedCost final : public PathCost<T> {
 public:
  CorrectedCost(ModelKernels<T>& model, const PathSettings& settings, Blocks blocks)
      : diffusion_(&model.diffusion),
        frame_(blocks),
        linear_(model.model->dim()),
        states_(model, settings.scoring, Purpose::scoring) {
    const Index dim = model.model->dim();
    for (int d = 2; d <= settings.degree; ++d) tensors_.emplace_back(dim, d, states_.count());
    for (auto* batch : {&fitted_, &framed_, &excess_}) *batch = Batch<T>(dim, states_.count());
    fractions_ = Batch<T>(1, states_.count());
    if (diffusion_->varies()) varying_.emplace(model, states_.count());
    if (settings.degree > 0) {
      jacobian_ = coefficients_.emplace(model, settings).tensor(1);
      jacobian_bar_ = coefficients_->tensor_bar(1);
    } else {
      unused_ = Batch<T>(2 * dim, dim);
      jacobian_ = unused_.middle_rows(0, dim);
      jacobian_bar_ = unused_.middle_rows(dim, dim);
    }
  }

  void prepare(const Site<T>& site) override {
    site_ = site;
    diffusion_->center_at(site.q->mean);
    frame_.enter(*site.q, diffusion_->whitened());
    if (coefficients_) coefficients_->estimate(site, frame_);
    linear_.solve(jacobian_, frame_);
    for (auto& tensor : tensors_) tensor.solve(coefficients_->tensor(tensor.degree()), frame_);
  }

  Pack<T> cost(Pack<T> weight, Marginal<T>* q_bar) override {
    Pack<T> total = linear_.energy(weight, frame_);
    for (Index first = 0; first < states_.rule().size(); first += states_.count()) {
      total += score_states(first, weight);
      if (q_bar != nullptr) pull_back_states();
    }
    if (q_bar != nullptr) pull_back(weight, *q_bar);
    return total;
  }

  void posterior_drift(ConstLanes<T> x, Lanes<T> out) override {
    const Lanes<T> deviation = framed_.column(0);
    assign(out, x);
    add(out, site_.q->mean, -1);
    frame_.blocks.multiply_left(deviation, frame_.inverse, out);
    fitted_drift(fitted_.column(0), deviation);
    multiply(fitted_.column(0), linear_.excess, deviation, Store::add);
    if (varying_) {
      varying_->evaluate(x, deviation, frame_);
      varying_->correct(fitted_.column(0), frame_);
    }
    frame_.blocks.multiply_left(out, frame_.basis, fitted_.column(0));
  }

  [[nodiscard]] Pack<T> squared_stiffness() const override {
    return dot<T>(jacobian_, jacobian_) + 2 * dot<T>(jacobian_, linear_.excess) +
           dot<T>(linear_.excess, linear_.excess);
  }

 private:
  /// out = m' + J u + (fields of degrees 2 and 3).
  void fitted_drift(Lanes<T> out, ConstLanes<T> deviation) {
    multiply(out, jacobian_, deviation);
    add_to_columns(out, frame_.mean_rate);
    for (auto& tensor : tensors_) tensor.add_field(out, deviation, frame_);
  }

  /// Leaves in `framed_`, `fitted_` and `excess_` the gradients of what they held.
  Pack<T> score_states(Index first, Pack<T> weight) {
    states_.evaluate(first, site_, frame_);
    frame_.blocks.multiply_left(framed_, frame_.inverse, states_.jet);
    fitted_drift(fitted_, states_.deviation);
    multiply(excess_, linear_.excess, states_.deviation);
    for (Index j = 0; j < framed_.cols; ++j)
      fractions_(0, j) = weight * static_cast<T>(states_.rule().weight(first + j));
    if (varying_) return score_under_varying_noise();
    Pack<T> total = 0;
    for (Index j = 0; j < framed_.cols; ++j) {
      const Pack<T> fraction = fractions_(0, j);
      for (Index i = 0; i < framed_.rows; ++i) {
        const Pack<T> n = framed_(i, j) - fitted_(i, j);
        total += fraction * n * (T{0.5} * n - excess_(i, j));
        framed_(i, j) = fraction * (n - excess_(i, j));
        fitted_(i, j) = -framed_(i, j);
        excess_(i, j) = -fraction * n;
      }
    }
    return total;
  }

  /// All of the residual is sampled, less the part whose mean is known.
  Pack<T> score_under_varying_noise() {
    varying_->evaluate(states_.state, states_.deviation, frame_);
    add(framed_, fitted_, -1);
    add(framed_, excess_, -1);
    Pack<T> total = varying_->score(framed_, fractions_, frame_);
    assign(fitted_, framed_, -1);
    for_each_entry(excess_, [&](Index i, Index j) {
      total -= T{0.5} * fractions_(0, j) * excess_(i, j) * excess_(i, j);
      excess_(i, j) = fitted_(i, j) - fractions_(0, j) * excess_(i, j);
    });
    return total;
  }

  void pull_back_states() {
    const ConstLanes<T> deviation = states_.deviation;
    frame_.blocks.multiply_left(states_.jet_bar, frame_.inverse.transposed(), framed_);
    add_columns(frame_.mean_rate_bar, fitted_);
    multiply(jacobian_bar_, fitted_, deviation.transposed(), Store::add);
    multiply(linear_.excess_bar, excess_, deviation.transposed(), Store::add);
    multiply(states_.deviation_bar, jacobian_.transposed(), fitted_);
    multiply(states_.deviation_bar, linear_.excess, excess_, Store::add);
    for (auto& tensor : tensors_) {
      tensor.add_field_adjoint(fitted_, deviation, states_.deviation_bar, frame_);
    }
    states_.pull_back(
        frame_, varying_ ? varying_->pull_back(states_.deviation_bar, frame_) : ConstLanes<T>{});
    diffusion_->add_gradient(-1, states_.jet_bar, states_.jet);
    diffusion_->add_gradient(1, states_.state_bar, states_.offset);
  }

  void pull_back(Pack<T> weight, Marginal<T>& q_bar) {
    linear_.pull_back(weight, jacobian_, jacobian_bar_, frame_);
    for (auto& tensor : tensors_) {
      tensor.pull_back(coefficients_->tensor_bar(tensor.degree()), frame_);
    }
    if (coefficients_) coefficients_->pull_back(site_, frame_);
    leave_frame(frame_, *diffusion_, *site_.q, q_bar);
  }

  DiffusionKernel<T>* diffusion_;
  Eigenframe<T> frame_;
  std::optional<Coefficients<T>> coefficients_;
  Lanes<T> jacobian_, jacobian_bar_;  // theirs, or else `unused_`
  std::optional<VaryingNoise<T>> varying_;
  LinearProjection<T> linear_;
  std::vector<TensorProjection<T>> tensors_;
  States<T> states_;
  Site<T> site_;
  Batch<T> framed_, fitted_, excess_;  // [K, states]: f; m' + J u + fields; P u
  Batch<T> fractions_, unused_;
};

}  // namespace

template <class T>
std::unique_ptr<PathCost<T>> make_corrected_cost(ModelKernels<T>& model,
                                                 const PathSettings& settings, Blocks blocks) {
  return std::make_unique<CorrectedCost<T>>(model, settings, blocks);
}

template std::unique_ptr<PathCost<double>> make_corrected_cost(ModelKernels<double>&,
                                                               const PathSettings&, Blocks);
template std::unique_ptr<PathCost<float>> make_corrected_cost(ModelKernels<float>&,
                                                              const PathSettings&, Blocks);

}  // namespace hsde
