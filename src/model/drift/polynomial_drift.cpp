#include <algorithm>

#include "base/fail.hpp"
#include "linalg/product.hpp"
#include "model/drift/drift.hpp"
#include "model/drift/polynomial.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

/// Beyond this, the choice among the terms of a sparse drift takes too long.
constexpr Index most_candidates = 2000;

template <class T>
class PolynomialKernel;

/// f = b + A x + B u + W phi(x, u), where phi lists the monomials of degree 2 and up.
class PolynomialDrift : public DriftWith<PolynomialDrift, PolynomialKernel> {
 public:
  PolynomialDrift(const PolynomialSpec& spec, const ModelSpec& model, Parameters& parameters,
                  const Units& units)
      : dim(model.dim),
        inputs(units.inputs.size()),
        affine(make_affine_term(model, dim, !spec.weight_precision, parameters, units)),
        terms(parameters.add("drift.terms", dim,
                             Polynomial::size(dim, spec.degree, inputs) - first_term(),
                             model.learned.terms)),
        table(dim, spec.degree, parameters, inputs) {
    if (const Index count = dim * table.monomials.size(); spec.sparse && count > most_candidates) {
      refuse(
          "A sparse drift chooses among at most {} terms, and this has {}. Lower "
          "model.drift.degree or model.latent_dim.",
          most_candidates, count);
    }
    priors = affine->priors;
    priors.emplace_back(parameters, "drift.terms", terms, spec.weight_precision,
                        WeightPrior::Tied::none);
    if (spec.energy_preserving) list_triads(parameters);
  }

  [[nodiscard]] Index first_term() const { return 1 + dim + inputs; }

  void start(Parameters& parameters, const DriftOptions& given,
             const StartingPoint& start) const override {
    Matrix user = Matrix::Zero(dim, table.monomials.size());
    if (!given.offset.empty()) user.col(0) = given_vector(given.offset, dim, "model.drift.offset");
    if (!given.matrix.empty()) {
      user.middleCols(1, dim) = given_matrix(given.matrix, dim, dim, "model.drift.matrix");
    }
    if (!given.input_matrix.empty())
      user.middleCols(1 + dim, inputs) = given_input_matrix(given, start.units);
    for (Index entry = 0; entry < std::ssize(start.quadratic); ++entry) {
      user(entry / dim / dim, table.monomials.find({entry / dim % dim, entry % dim})) +=
          start.quadratic[entry];
    }
    table.write(table.to_internal(user, start.units), parameters.values());
    const Standardization& states = start.units.states;
    if (energy_.size() > 0) as_matrix(parameters[energy_]) = as_vector(states.scale).cwiseAbs2();
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    Numbers values(parameters.values().begin(), parameters.values().end());
    to_kernel(parameters, values);
    const Matrix user = table.to_user(table.read(values), units);
    Matrix powers = Matrix::Zero(terms.cols, dim + inputs);
    for (Index term = 0; term < terms.cols; ++term) {
      for (const Index k : table.monomials.factors(first_term() + term)) powers(term, k) += 1;
    }
    arrays.push_back(named_vector("drift.offset", user.col(0)));
    arrays.push_back(named_matrix("drift.matrix", user.middleCols(1, dim)));
    if (inputs > 0)
      arrays.push_back(named_matrix("drift.input_matrix", user.middleCols(1 + dim, inputs)));
    arrays.push_back(named_matrix("drift.terms", user.rightCols(terms.cols)));
    arrays.push_back(named_matrix("drift.powers", powers));
  }

  /// In x . Q(x, x), the coefficient of each cubic monomial must vanish.
  void to_kernel(const Parameters& parameters, std::span<double> values) const override {
    const View<const double> energy = parameters[energy_];
    const View<double> weights = terms.in(values.data());
    for (const Triad& triad : triads_) {
      double along = 0;
      double norm = 0;
      for (const auto& [state, term] : triad) {
        along += energy(state) * weights(state, term);
        norm += energy(state) * energy(state);
      }
      for (const auto& [state, term] : triad) weights(state, term) -= energy(state) * along / norm;
    }
  }

  Index dim, inputs;
  std::unique_ptr<Drift> affine;
  Slot terms;
  Polynomial table;

 private:
  /// The entries of W that feed one cubic monomial of the energy's rate.
  using Triad = std::vector<std::pair<Index, Index>>;

  void list_triads(Parameters& parameters) {
    energy_ = parameters.add("drift.energy", dim, 1, false);
    const auto term = [&](Index j, Index k) { return table.monomials.find({j, k}) - first_term(); };
    for (Index i = 0; i < dim; ++i) {
      for (Index j = i; j < dim; ++j) {
        for (Index k = j; k < dim; ++k) {
          Triad& triad = triads_.emplace_back(Triad{{i, term(j, k)}});
          if (j > i) triad.emplace_back(j, term(i, k));
          if (k > j) triad.emplace_back(k, term(i, j));
        }
      }
    }
  }

  Slot energy_;  // the weight of each internal state in the user's |x|^2
  std::vector<Triad> triads_;
};

template <class T>
class PolynomialKernel final : public DriftKernel<T> {
 public:
  PolynomialKernel(const PolynomialDrift& drift, WorkingParameters<T>& parameters,
                   const JetShape& shape)
      : affine_(drift.affine->kernel(parameters, shape)),
        dim_(drift.dim),
        first_term_(drift.first_term()),
        weights_(parameters[drift.terms]),
        weights_bar_(parameters.bar(drift.terms)),
        values_(drift.table.monomials.size(), shape.points()),
        values_bar_(values_.rows, values_.cols) {
    fill(values_.middle_rows(0, 1), 1);
    for (Index term = 0; term < weights_.cols; ++term) {
      Monomials::Factors factors = drift.table.monomials.factors(drift.first_term() + term);
      list_derivatives(drift.table.monomials, shape, {term, 0, 0, 1}, factors, 0, 0);
      const Index last = factors.back();
      factors.pop_back();
      products_.emplace_back(drift.table.monomials.find(factors), 1 + last);
    }
  }

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    affine_->forward(at, jet);
    assign(values_.middle_rows(1, dim_), at.state);
    for (Index u = 0; 1 + dim_ + u < first_term_; ++u)
      fill(values_.middle_rows(1 + dim_ + u, 1), at.inputs(u));
    const Lanes<T> phi = terms_of(values_);
    for_each_entry(phi, [&](Index term, Index j) {
      phi(term, j) = values_(products_[term].first, j) * values_(products_[term].second, j);
    });
    multiply(jet.columns(0, phi.cols), weights_, phi, Store::add);
    for (Index i = 0; i < dim_; ++i) {
      for (const auto& [term, column, lower, factor] : derivatives_) {
        jet(i, column) += factor * weights_(i, term) * values_(lower);
      }
    }
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    affine_->backward(jet_bar, state_bar);
    const ConstLanes<T> points_bar = jet_bar.columns(0, values_.cols);
    const Lanes<T> phi_bar = terms_of(values_bar_);
    fill(values_bar_.middle_rows(0, first_term_), 0);
    multiply(phi_bar, weights_.transposed(), points_bar);
    multiply(weights_bar_, points_bar, terms_of(values_).transposed(), Store::add);
    for (Index i = 0; i < dim_; ++i) {
      for (const auto& [term, column, lower, factor] : derivatives_) {
        const Pack<T> bar = factor * jet_bar(i, column);
        weights_bar_(i, term) += bar * values_(lower);
        values_bar_(lower) += bar * weights_(i, term);
      }
    }
    for (Index term = phi_bar.rows - 1; term >= 0; --term) {
      const auto [a, b] = products_[term];
      for (Index j = 0; j < phi_bar.cols; ++j) {
        values_bar_(a, j) += phi_bar(term, j) * values_(b, j);
        values_bar_(b, j) += phi_bar(term, j) * values_(a, j);
      }
    }
    add(state_bar, values_bar_.middle_rows(1, dim_));
  }

 private:
  /// In the jet's `column`, the derivative of a term is `factor` times the monomial `lower`.
  struct Derivative {
    Index term, column, lower;
    T factor;
  };

  [[nodiscard]] Lanes<T> terms_of(Lanes<T> monomials) const {
    return monomials.middle_rows(first_term_, weights_.cols);
  }

  /// Differentiates `so_far` once more, along each state that keeps its indices rising. `entry`
  /// has those indices as digits.
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the order of the jet
  void list_derivatives(const Monomials& monomials, const JetShape& shape, Derivative so_far,
                        const Monomials::Factors& left, int order, Index entry) {
    if (order == shape.order()) return;
    for (auto at = left.begin(); at != left.end(); at = std::upper_bound(at, left.end(), *at)) {
      if (*at < entry % dim_ || *at >= dim_) continue;
      Monomials::Factors rest = left;
      rest.erase(rest.begin() + (at - left.begin()));
      const Index next = entry * dim_ + *at;
      const auto power = static_cast<T>(std::count(left.begin(), left.end(), *at));
      derivatives_.push_back({so_far.term, shape.column(order + 1, next), monomials.find(rest),
                              so_far.factor * power});
      list_derivatives(monomials, shape, derivatives_.back(), rest, order + 1, next);
    }
  }

  std::unique_ptr<DriftKernel<T>> affine_;
  Index dim_, first_term_;
  Shared<T> weights_;
  Lanes<T> weights_bar_;
  Batch<T> values_, values_bar_;                   // [monomials, points]
  std::vector<std::pair<Index, Index>> products_;  // the two monomials that make each term
  std::vector<Derivative> derivatives_;
};

}  // namespace

std::unique_ptr<Drift> make_drift(const PolynomialSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  std::vector<std::unique_ptr<Drift>> terms;
  terms.push_back(std::make_unique<PolynomialDrift>(spec, model, parameters, units));
  return make_confined_drift(std::move(terms), model.dim, parameters);
}

}  // namespace hsde
