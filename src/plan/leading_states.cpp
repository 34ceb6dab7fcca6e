#include "plan/leading_states.hpp"

#include <algorithm>

#include "deck/validate.hpp"
#include "linalg/dense.hpp"
#include "model/drift/monomials.hpp"
#include "plan/starting_values.hpp"

namespace hsde {
namespace {

// Fractions of a follower's variance.
constexpr double most_unexplained = 0.02;
constexpr double negligible = 0.001;

constexpr double least_travel_a_term = 3;  // standardised; a polynomial can follow any short curve
constexpr Index most_rows = 20'000;

bool leaves_the_drift_open(const ModelOptions& model, Index channels) {
  return model.drift.kind == "neural" && !is_structured(model) && model.drift.matrix.empty() &&
         !is_fixed(model, "drift.matrix") && !is_fixed(model, "drift.network") &&
         model.observation.matrix.empty() && !starts_from_components(model, channels);
}

/// Regresses the channels after the first `leading` on a polynomial of those, in the whole rows.
/// `changes` are the channels' standardised mean changes in a row.
bool others_follow(const ChannelMeans& rows, Index row_count, const DataMoments& moments,
                   const Numbers& changes, Index leading, int degree) {
  const Monomials monomials(leading, degree);
  const Index terms = monomials.size();
  const Index channels = moments.channels.size();
  const double travel_a_row = as_vector(changes).head(leading).sum();
  const Index followers = channels - leading;
  const Index stride = 1 + row_count / most_rows;
  Vector z(channels);
  Vector line(terms + followers);
  Numbers sums(line.size() * line.size());
  Eigen::Map<Matrix> gram(sums.data(), line.size(), line.size());
  rows.for_each_row([&](Index row, Range /*trial*/, const double* values) {
    if (row % stride != 0) return;
    for (Index d = 0; d < channels; ++d) z(d) = moments.channels.to_internal(d, values[d]);
    if (z.hasNaN()) return;
    line.setOnes();
    for (Index term = 0; term < terms; ++term) {
      for (const Index k : monomials.factors(term)) line(term) *= z(k);
    }
    line.tail(followers) = z.tail(followers);
    for (Index i = 0; i < line.size(); ++i) gram.row(i) += line(i) * line.transpose();
  });
  rows.comm().reduce(sums);

  const double count = gram(0, 0);
  const double travel = travel_a_row * count * static_cast<double>(stride);
  if (travel < least_travel_a_term * static_cast<double>(terms)) return false;
  Matrix normal = gram.topLeftCorner(terms, terms);
  normal.diagonal() *= 1 + 1e-9;  // on a cycle, the monomials are dependent
  const std::optional<Matrix> root = cholesky(normal);
  if (!root) return false;
  const Matrix explained = lower_inverse(*root).lazyProduct(gram.topRightCorner(terms, followers));
  const auto unexplained = [&](int up_to) -> Eigen::ArrayXd {
    const auto used = static_cast<Index>(Monomials::count(leading, up_to));
    return (gram.diagonal().tail(followers) -
            explained.topRows(used).colwise().squaredNorm().transpose()) /
           count;
  };
  // What a function leaves falls with the degree. What a weak mode of its own leaves does not.
  const Eigen::ArrayXd allowed =
      (unexplained(degree / 2 + 1) / 2).max(negligible).min(most_unexplained);
  return (unexplained(degree) < allowed).all();
}

}  // namespace

std::optional<int> find_leading_states(const ChannelMeans& rows, Index row_count,
                                       const DataMoments& moments, const ModelOptions& model) {
  constexpr Index most_channels = 64;
  const Index channels = moments.channels.size();
  if (moments.rows_a_gap == 1 || channels > most_channels ||
      !leaves_the_drift_open(model, channels)) {
    return {};
  }
  const Numbers changes = rows.mean(0, [&](const Neighbourhood& y) {
    return std::abs(y.value - y.before) / moments.channels.scale[y.channel];
  });
  for (const auto& [leading, degree] : {std::pair{2, 10}, {3, 6}}) {
    if (leading < channels && others_follow(rows, row_count, moments, changes, leading, degree)) {
      return leading;
    }
  }
  return {};
}

}  // namespace hsde
