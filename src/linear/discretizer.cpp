#include "linear/discretizer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hsde {
namespace {

// With |A| step <= 1/2, the term of order n in Q is at most 1 / n! of the first.
constexpr double series_reach = 0.5;
constexpr Index series_terms = 18;

constexpr Index gap_table_bytes = Index{32} << 20;

}  // namespace

GapMap::GapMap(Index states, Index drive) : packs_(entries(states, drive) / lanes<double>, 0.0) {
  auto* const data = reinterpret_cast<double*>(packs_.data());
  const Index side = padded_size(states), size = entries(states, drive);
  matrix = {data, states, states, side, 1};
  noise = {data + side * side, states, states, side, 1};
  response = {data + 2 * side * side, states, drive, padded_size(drive), 1};
  flat = Tile::dense(data, 1, size);
}

Discretizer::Discretizer(Index states, DriveShape drive)
    : states_(states),
      drive_(drive),
      band_(states),
      wanted_(states),
      drift_(states, states),
      series_(series_terms, GapMap::entries(states, drive.size())),
      series_gradient_(series_terms, GapMap::entries(states, drive.size())),
      powers_(1, series_terms),
      result_(states, drive.size()),
      term_(states, drive.size()),
      spare_(states, drive.size()),
      unit_plus_(states, states),
      square_(states, states),
      flipped_(states, states),
      flipped_response_(drive.size(), states),
      drift_gradient_(states, states) {}

void Discretizer::find_blocks(const LinearSystem& system) {
  std::fill(wanted_.begin(), wanted_.end(), Range{0, states_});
  Index first = 0;
  for (const Index size : system.blocks) {
    std::fill_n(wanted_.begin() + first, size, Range{first, first + size});
    first += size;
  }
  for (Range block; block.end < states_;) {
    block = {block.end, block.end + 1};
    for (Index i = block.begin; i < block.end; ++i) {
      for (Index j = block.end; j < states_; ++j) {
        if (system.drift(i, j) != 0 || system.drift(j, i) != 0 || system.diffusion(i, j) != 0) {
          block.end = j + 1;
        }
      }
    }
    std::fill_n(band_.begin() + block.begin, block.size(), block);
  }
}

bool Discretizer::prepare(const LinearSystem& system, double longest) {
  find_blocks(system);
  const double norm = system.drift.cwiseAbs().rowwise().sum().maxCoeff();
  if (!system.drift.allFinite() || !(norm * longest < 1e30)) return false;
  step_ = longest > 0 ? longest : 1;
  if (norm * step_ > series_reach) step_ = series_reach / norm;

  const Index inputs = drive_.inputs;
  set_zero(term_.flat);
  copy_entries(term_.matrix, view_of(system.drift));
  copy_entries(term_.noise, view_of(system.diffusion));
  copy_entries(term_.response, as_row(system.offset).transposed());
  copy_entries(term_.response.columns(1, inputs), view_of(system.input_matrix));
  set_scaled(series_.rows(0, 1), term_.flat, step_);
  set_scaled(term_.flat, series_.rows(0, 1));
  set_scaled(drift_, term_.matrix);
  for (Index order = 2; order <= series_terms; ++order) {
    const Terms next{.scale = 1.0 / static_cast<double>(order), .left = band_};
    set_product(spare_.matrix, drift_, term_.matrix, next);
    set_product(spare_.noise, drift_, term_.noise, next);
    add_transposed(spare_.noise, 1);
    set_product(spare_.response, drift_, term_.response, next);
    if (order == 2 && drive_.sloped) {
      for_each_entry(view_of(system.input_matrix), [&](Index k, Index i) {
        spare_.response(k, 1 + inputs + i) = step_ / 2 * term_.response(k, 1 + i);
      });
    }
    std::swap(term_, spare_);
    set_scaled(series_.rows(order - 1, 1), term_.flat);
  }
  set_zero(series_gradient_);
  return true;
}

const GapMap& Discretizer::over(double length) {
  for (doublings_ = 0; length > step_; ++doublings_) length /= 2;
  length_ = length;
  while (std::ssize(halves_) < doublings_) halves_.emplace_back(states_, drive_.size());
  const auto level = [&](Index n) -> GapMap& { return n < doublings_ ? halves_[n] : result_; };

  const double fraction = length / step_;
  double power = 1;
  for (Index n = 0; n < series_terms; ++n) powers_(0, n) = power *= fraction;
  set_product(level(0).flat, powers_, series_);
  for (Index n = 0; n < doublings_; ++n, length *= 2) double_length(level(n), length, level(n + 1));
  for (Index k = 0; k < states_; ++k) result_.matrix(k, k) += 1;
  return result_;
}

void Discretizer::set_unit_plus(const ConstTile& change) {
  set_scaled(unit_plus_, change);
  for (Index k = 0; k < states_; ++k) unit_plus_(k, k) += 1;
}

// With E = F - I:  E2 = E + F E,  Q2 = Q + F Q F^T,  H2 = H + F H, and u has moved on.
void Discretizer::double_length(const GapMap& half, double length, GapMap& whole) {
  set_unit_plus(half.matrix);
  set_product(whole.matrix, unit_plus_, half.matrix, {.plus = half.matrix.data, .left = band_});
  set_product(square_, unit_plus_, half.noise, {.left = band_});
  set_transposed(flipped_, square_);
  set_product(whole.noise, unit_plus_, flipped_, {.plus = half.noise.data, .left = band_});
  add_transposed(whole.noise, 0.5);
  set_product(whole.response, unit_plus_, half.response,
              {.plus = half.response.data, .left = band_});
  if (!drive_.sloped) return;
  const Tile slopes = whole.response.columns(1 + drive_.inputs, drive_.inputs);
  for_each_entry(slopes,
                 [&](Index k, Index i) { slopes(k, i) += length * half.response(k, 1 + i); });
}

void Discretizer::add_left_factor_gradient(const Tile& sum, const GapMap& gradient,
                                           const GapMap& right, double scale) {
  const Terms within{.scale = scale, .plus = sum.data, .left = wanted_, .wanted = wanted_};
  set_transposed(flipped_, right.matrix);
  set_product(sum, gradient.matrix, flipped_, within);
  set_product(sum, gradient.noise, right.noise, {2 * scale, sum.data, wanted_, wanted_});
  set_transposed(flipped_response_, right.response);
  set_product(sum, gradient.response, flipped_response_, {scale, sum.data, {}, wanted_});
}

// Entries outside the wanted blocks never reach those inside, so they may hold anything.
void Discretizer::double_length_adjoint(const GapMap& half, double length, GapMap& gradient) {
  set_unit_plus(half.matrix);
  const ConstTile back = unit_plus_.transposed();
  const auto through = [&](const Tile& part) { return Terms{.plus = part.data, .left = band_}; };

  set_product(spare_.matrix, back, gradient.matrix, through(gradient.matrix));
  set_scaled(term_.flat, half.flat);
  set_product(term_.noise, unit_plus_, half.noise, {.left = band_});
  add_left_factor_gradient(spare_.matrix, gradient, term_, 1);

  set_product(square_, back, gradient.noise, {.left = band_});
  set_transposed(flipped_, square_);
  set_product(spare_.noise, back, flipped_, through(gradient.noise));
  set_product(spare_.response, back, gradient.response, through(gradient.response));
  if (drive_.sloped) {
    const Tile slopes = gradient.response.columns(1 + drive_.inputs, drive_.inputs);
    for_each_entry(slopes,
                   [&](Index k, Index i) { spare_.response(k, 1 + i) += length * slopes(k, i); });
  }
  std::swap(gradient, spare_);
}

void Discretizer::pull_back(GapMap& gradient) {
  add_transposed(gradient.noise, 0.5);
  for (Index n = doublings_ - 1; n >= 0; --n) {
    double_length_adjoint(halves_[n], std::ldexp(length_, static_cast<int>(n)), gradient);
  }
  add_product(series_gradient_, powers_.transposed(), gradient.flat);
}

void Discretizer::add_gradient(LinearSystem& gradient) {
  const Index inputs = drive_.inputs;
  GapMap& later = result_;  // the gradient by the term of this order
  set_scaled(later.flat, series_gradient_.rows(series_terms - 1, 1));
  set_zero(drift_gradient_);
  for (Index order = series_terms; order >= 2; --order) {
    const Terms back{.scale = 1.0 / static_cast<double>(order), .left = band_};
    set_scaled(term_.flat, series_.rows(order - 2, 1));
    add_left_factor_gradient(drift_gradient_, later, term_, back.scale);
    set_product(spare_.matrix, drift_.transposed(), later.matrix, back);
    set_product(spare_.noise, drift_.transposed(), later.noise, back);
    add_transposed(spare_.noise, 1);
    set_product(spare_.response, drift_.transposed(), later.response, back);
    if (order == 2 && drive_.sloped) {
      const Tile slopes = later.response.columns(1 + inputs, inputs);
      for_each_entry(
          slopes, [&](Index k, Index i) { spare_.response(k, 1 + i) += step_ / 2 * slopes(k, i); });
    }
    add_scaled(spare_.flat, series_gradient_.rows(order - 2, 1));
    std::swap(later, spare_);
  }
  for (Index k = 0; k < states_; ++k) {
    for (Index j = wanted_[k].begin; j < wanted_[k].end; ++j) {
      gradient.drift(k, j) += step_ * (drift_gradient_(k, j) + later.matrix(k, j));
      gradient.diffusion(k, j) += step_ * (later.noise(k, j) + later.noise(j, k)) / 2;
    }
    gradient.offset(k) += step_ * later.response(k, 0);
    for (Index i = 0; i < inputs; ++i) {
      gradient.input_matrix(k, i) += step_ * later.response(k, 1 + i);
    }
  }
}

GapTable::GapTable(const Schedule& schedule, Index states)
    : schedule_(&schedule), discretizer_(states, schedule.drive) {
  const std::vector<Index>& uses = schedule.gap_uses;
  for (Index gap = 0; gap < std::ssize(uses); ++gap) {
    longest_ = std::max(longest_, schedule.gaps[gap]);
    if (uses[gap] > 1) kept_.push_back(gap);
  }
  std::stable_sort(kept_.begin(), kept_.end(), [&](Index a, Index b) { return uses[a] > uses[b]; });
  const Index drive = schedule.drive.size();
  const Index room = 4 + gap_table_bytes / (3 * GapMap::entries(states, drive) * 8);
  kept_.resize(std::min(std::ssize(kept_), room));
  slot_.assign(uses.size(), static_cast<std::int32_t>(kept_.size()));
  for (std::int32_t slot = 0; slot < std::ssize(kept_); ++slot) slot_[kept_[slot]] = slot;
  while (entries_.size() <= kept_.size()) {
    entries_.push_back({{states, drive}, {states, drive}, {states, states}, {drive, states}});
  }
}

void GapTable::fill(Entry& entry, Index gap) {
  set_scaled(entry.map.flat, discretizer_.over(schedule_->gaps[gap]).flat);
  set_transposed(entry.transposed_matrix, entry.map.matrix);
  set_transposed(entry.transposed_response, entry.map.response);
}

bool GapTable::prepare(const LinearSystem& system) {
  if (!discretizer_.prepare(system, longest_)) return false;
  for (const Index gap : kept_) fill(entries_[slot_[gap]], gap);
  for (Entry& entry : entries_) set_zero(entry.gradient.flat);
  passing_ = -1;
  return true;
}

GapTable::Entry& GapTable::at(Index gap) {
  Entry& entry = entries_[slot_[gap]];
  if (&entry == &entries_.back() && gap != passing_) {
    fill(entry, gap);
    passing_ = gap;
  }
  return entry;
}

void GapTable::settle(Index gap) {
  if (gap != passing_) return;
  discretizer_.pull_back(entries_.back().gradient);
  set_zero(entries_.back().gradient.flat);
}

void GapTable::add_gradient(LinearSystem& gradient) {
  for (const Index gap : kept_) {
    discretizer_.over(schedule_->gaps[gap]);
    discretizer_.pull_back(entries_[slot_[gap]].gradient);
  }
  discretizer_.add_gradient(gradient);
}

}  // namespace hsde
