#include "train/leading_states.hpp"

#include <algorithm>

#include "model/monomials.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

constexpr double most_unexplained = 0.02;  // of a follower's variance
constexpr double least_turns_a_term = 4;   // or a polynomial could follow any one curve
constexpr Index most_rows = 20'000;

bool leaves_the_drift_open(const ModelOptions& model, Index channels) {
  return model.drift.kind == "neural" && model.drift.matrix.empty() &&
         !is_fixed(model, "drift.matrix") && !is_fixed(model, "drift.network") &&
         model.observation.matrix.empty() && !starts_from_components(model, channels);
}

/// Regresses the channels after the first `leading` on a polynomial of those, in the whole rows.
bool others_follow(const ChannelMeans& rows, Index row_count, const DataMoments& moments,
                   Index leading, int degree) {
  const Monomials monomials(leading, degree);
  const Index terms = monomials.size();
  const Index channels = moments.channels.size();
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
  const double turns = count / std::max(moments.rows_a_gap / static_cast<double>(stride), 1.0);
  if (turns < least_turns_a_term * static_cast<double>(terms)) return false;
  Matrix normal = gram.topLeftCorner(terms, terms);
  normal.diagonal() *= 1 + 1e-9;  // on a cycle, the monomials are dependent
  const std::optional<Matrix> root = cholesky(normal);
  if (!root) return false;
  const Matrix explained = lower_inverse(*root).lazyProduct(gram.topRightCorner(terms, followers));
  const Vector unexplained =
      gram.diagonal().tail(followers) - explained.colwise().squaredNorm().transpose();
  return unexplained.maxCoeff() < most_unexplained * count;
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
  for (const auto& [leading, degree] : {std::pair{2, 10}, {3, 6}}) {
    if (leading < channels && others_follow(rows, row_count, moments, leading, degree)) {
      return leading;
    }
  }
  return {};
}

}  // namespace hsde
