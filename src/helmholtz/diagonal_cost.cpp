#include "helmholtz/path_cost.hpp"

namespace hsde {
namespace {

/// The cost of corrected_cost.cpp, where S and G are diagonal and there is one pair of states +-u.
/// Then P_ij follows from J_ij and J_ji alone. So P is never stored, and J is read only twice.
template <class T>
class DiagonalCost final : public PathIntegrand<T> {
 public:
  DiagonalCost(ModelKernels<T>& model, const PathSettings& settings, Blocks blocks)
      : diffusion_(&model.diffusion),
        frame_(blocks),
        slopes_(model, settings.coefficients, Purpose::coefficients, 1),
        pair_(model, settings.scoring, Purpose::scoring),
        modes_(blocks.dim),
        scale_bar_(blocks.dim) {}

  void prepare(const Site<T>& site) override {
    site_ = site;
    frame_.enter(*site.q, diffusion_->whitened());
    slopes_.evaluate(0, site, frame_);
    pair_.evaluate(0, site, frame_);
  }

  Pack<T> cost(Pack<T> weight, Marginal<T>* q_bar) override {
    for (Index i = 0; Mode & mode : modes_) {
      mode = {frame_.basis(i, i), frame_.inverse(i, i), frame_.variances()(i),
              frame_.covariance_rate(i, i) - 1, pair_.deviation(i, 0)};
      ++i;
    }
    Pack<T> energy = 0;
    for_each_coupling([&](Mode& to, const Mode& from, Coupling coupling, Pack<T>& /*bar*/) {
      to.fitted += coupling.slope * from.deviation;
      to.excess += coupling.excess * from.deviation;
      energy += to.variance * coupling.excess * coupling.excess;
    });
    const Pack<T> total = T{0.5} * weight * energy + score_pair(T{0.5} * weight);
    if (q_bar != nullptr) pull_back(weight, *q_bar);
    return total;
  }

 private:
  /// All of one coordinate of the frame.
  struct Mode {
    Pack<T> scale, inverse_scale;  // of G
    Pack<T> variance, source;      // of S, and of S' - I
    Pack<T> deviation;
    Pack<T> fitted = 0, excess = 0;  // J u and P u; then their gradients
    Pack<T> deviation_bar = 0, variance_bar = 0, scale_bar = 0;
  };
  /// In the frame: J_ij, J_ji, P_ij and 1 / (s_i + s_j).
  struct Coupling {
    Pack<T> slope, opposite, excess, inverse_sum;
  };

  /// Calls `visit(mode i, mode j, their coupling, the gradient of the drift's J_ij)` for each i
  /// and j. It goes in tiles, for the sake of J_ji.
  template <class Visit>
  [[gnu::flatten]] void for_each_coupling(Visit visit) {
    constexpr Index tile = 16;
    const Index dim = frame_.blocks.dim;
    const ConstLanes<T> jacobian = slopes_.jet.columns(1, dim);
    const Lanes<T> bar = slopes_.jet_bar.columns(1, dim);
    Mode* const modes = modes_.data();
    const auto couple = [&](Index i, Index j, Pack<T> source) {
      const Mode &a = modes[i], &b = modes[j];
      const Pack<T> slope = a.inverse_scale * jacobian(i, j) * b.scale;
      const Pack<T> opposite = b.inverse_scale * jacobian(j, i) * a.scale;
      const Pack<T> inverse_sum = 1 / (a.variance + b.variance);
      return Coupling{slope, opposite,
                      (source - slope * b.variance - opposite * a.variance) * inverse_sum,
                      inverse_sum};
    };
    for (Index first = 0; first < dim; first += tile) {
      for (Index j = 0; j < std::min(first + tile, dim); ++j) {
        if (j >= first) visit(modes[j], modes[j], couple(j, j, modes[j].source), bar(j, j));
        for (Index i = std::max(first, j + 1); i < std::min(first + tile, dim); ++i) {
          const Coupling c = couple(i, j, 0);
          visit(modes[i], modes[j], c, bar(i, j));
          visit(modes[j], modes[i], {c.opposite, c.slope, c.excess, c.inverse_sum}, bar(j, i));
        }
      }
    }
  }

  /// The sampled part, with the `fraction` of each state. Leaves gradients in the modes.
  Pack<T> score_pair(Pack<T> fraction) {
    Pack<T> total = 0;
    for (Index i = 0; Mode & mode : modes_) {
      const Pack<T> ahead =
          mode.inverse_scale * pair_.jet(i, 0) - frame_.mean_rate(i) - mode.fitted;
      const Pack<T> behind =
          mode.inverse_scale * pair_.jet(i, 1) - frame_.mean_rate(i) + mode.fitted;
      total += T{0.5} * (ahead * ahead + behind * behind) - (ahead - behind) * mode.excess;
      pair_.jet_bar(i, 0) = fraction * mode.inverse_scale * (ahead - mode.excess);
      pair_.jet_bar(i, 1) = fraction * mode.inverse_scale * (behind + mode.excess);
      frame_.mean_rate_bar(i) = -fraction * (ahead + behind);
      mode.fitted = fraction * (behind - ahead + 2 * mode.excess);
      mode.excess = fraction * (behind - ahead);
      ++i;
    }
    return fraction * total;
  }

  // The formulas are those of LinearProjection::pull_back, whose y this is.
  void pull_back(Pack<T> weight, Marginal<T>& q_bar) {
    const auto y_of = [weight](const Mode& a, const Mode& b, Coupling coupling) {
      return (a.excess * b.deviation + b.excess * a.deviation) * coupling.inverse_sum +
             weight * coupling.excess;
    };
    for_each_coupling([&](Mode& to, Mode& from, Coupling coupling, Pack<T>& bar) {
      const Pack<T> y = y_of(to, from, coupling);
      const Pack<T> slope_bar = to.fitted * from.deviation - y * from.variance;
      bar = to.inverse_scale * slope_bar * from.scale;
      to.scale_bar -= slope_bar * coupling.slope;
      from.scale_bar += slope_bar * coupling.slope;
      from.deviation_bar += coupling.slope * to.fitted + coupling.excess * to.excess;
      from.variance_bar -=
          y * coupling.slope + (y - T{0.5} * weight * coupling.excess) * coupling.excess;
      if (&to == &from) frame_.covariance_rate_bar.diagonal()(&to - modes_.data()) = T{0.5} * y;
    });
    for (Index i = 0; const Mode& mode : modes_) {
      pair_.deviation_bar(i, 0) = mode.deviation_bar;
      pair_.deviation_bar(i, 1) = slopes_.deviation_bar(i) = 0;
      frame_.covariance_bar(i, i) = mode.variance_bar;
      scale_bar_(i++) = mode.scale_bar * mode.inverse_scale;
    }
    diffusion_->add_gradient(1, scale_bar_, frame_.basis.diagonal());
    diffusion_->add_gradient(-1, pair_.jet_bar, pair_.jet);
    for (States<T>* states : {&pair_, &slopes_}) {
      states->pull_back(frame_);
      diffusion_->add_gradient(1, states->state_bar, states->offset);
    }
    leave_frame(frame_, *diffusion_, *site_.q, q_bar);
  }

  DiffusionKernel<T>* diffusion_;
  Eigenframe<T> frame_;
  States<T> slopes_, pair_;  // where J is taken; where the cost is
  Site<T> site_;
  std::vector<Mode> modes_;
  Batch<T> scale_bar_;
};

}  // namespace

template <class T>
std::unique_ptr<PathIntegrand<T>> make_path_integrand(ModelKernels<T>& model,
                                                      const PathSettings& settings, Blocks blocks) {
  const bool diagonal =
      blocks.size == 1 && model.diffusion.whitened().diagonal && !model.diffusion.varies();
  if (diagonal && settings.degree == 1 && settings.stein_order > 0 &&
      settings.coefficients.size() == 1 && settings.scoring.is_one_pair())
    return std::make_unique<DiagonalCost<T>>(model, settings, blocks);
  return make_path_cost(model, settings, blocks);
}

template std::unique_ptr<PathIntegrand<double>> make_path_integrand(ModelKernels<double>&,
                                                                    const PathSettings&, Blocks);
template std::unique_ptr<PathIntegrand<float>> make_path_integrand(ModelKernels<float>&,
                                                                   const PathSettings&, Blocks);

}  // namespace hsde
