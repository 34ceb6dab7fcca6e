#include "filter/guide.hpp"

#include "base/fail.hpp"

namespace hsde {
namespace {

constexpr double usual_bytes = 128e6;
constexpr double most_bytes = 2e9;
constexpr int relinearizations = 2;

/// The forward filter, which also chooses the pieces. It stops once `usual_bytes` are taken.
std::vector<Leg> first_pass(GaussianFilter& filter, Gaussian state, const TrialRows& trial,
                            Range rows) {
  const double matrix_bytes = 8 * static_cast<double>(state.covariance.size()) + 100;
  double bytes = 0;
  std::vector<Leg> legs;
  for (Index row = rows.begin; row < rows.end && (bytes < usual_bytes || legs.size() < 2); ++row) {
    Leg& leg = legs.emplace_back();
    leg.row = row;
    Gaussian before = state;
    filter.advance(state, trial, row, [&](const Piece& piece) {
      leg.pieces.push_back({piece, {}, predict(before, piece.half)});
      before = state;
      bytes += 12 * matrix_bytes;
      if (bytes < most_bytes) return;
      refuse(
          "The gap before row {} of trial {} is too long for the particle filter's memory. "
          "Give --skip filter, or cut the trial with data.windows.",
          row, trial.id);
    });
    leg.site = filter.update(state, trial, row).site;
    leg.filtered = state;
    bytes += 3 * matrix_bytes;
  }
  return legs;
}

/// Linearises each piece about its smoothed middle, and filters again.
void next_pass(GaussianFilter& filter, Gaussian state, std::vector<Leg>& legs) {
  for (Leg& leg : legs) {
    for (auto& [piece, tilts, middle] : leg.pieces) {
      filter.linearize(piece, middle);
      middle = predict(state, piece.half);
      state = predict(middle, piece.half);
    }
    leg.filtered = state = condition(state, leg.site);
  }
}

/// The backward information filter.
void backward_pass(std::vector<Leg>& legs) {
  Potential ahead = Potential::flat(legs[0].site.shift.size());
  for (std::size_t n = legs.size(); n-- > 0;) {
    Leg& leg = legs[n];
    ahead.precision += leg.site.precision;
    ahead.shift += leg.site.shift;
    for (std::size_t p = leg.pieces.size(); p-- > 0;) {
      auto& [piece, tilts, middle] = leg.pieces[p];
      for (const int half : {1, 0}) {
        tilts[half] = Tilt(piece.half.covariance, ahead);
        ahead = pull_back(ahead, piece.half, tilts[half]);
        if (half == 1) middle = condition(middle, ahead);
      }
    }
    leg.ahead = ahead;
  }
}

}  // namespace

Guide make_guide(GaussianFilter& filter, const Gaussian& state, const TrialRows& trial, Range rows,
                 bool affine) {
  std::vector<Leg> legs = first_pass(filter, state, trial, rows);
  backward_pass(legs);
  for (int pass = 0; pass < relinearizations && !affine; ++pass) {
    next_pass(filter, state, legs);
    backward_pass(legs);
  }
  // The last legs saw too little of what follows. The next guide takes them again.
  if (std::ssize(legs) < rows.size()) legs.resize(legs.size() * 3 / 4);
  return {std::move(legs)};
}

}  // namespace hsde
