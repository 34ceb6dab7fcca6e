#include "plan/screening.hpp"

#include <algorithm>
#include <numbers>

#include "base/cell_value.hpp"
#include "data/parts.hpp"
#include "linalg/dense.hpp"
#include "model/observation/noise_law.hpp"
#include "plan/autoregression.hpp"

namespace hsde {
namespace {

/// The Gaussian of some cells, which may be censored, by expectation maximisation.
struct CensoredGaussian {
  explicit CensoredGaussian(const std::vector<Numbers>& trials) {
    constexpr int iterations = 30;
    for (int n = 0; n < iterations; ++n) {
      double count = 0;
      double sum = 0;
      double squares = 0;
      for (const Numbers& trial : trials) {
        for (const double cell : trial) {
          if (is_absent(cell)) continue;
          const auto [value, variance] = n < 2 ? std::pair(number_in(cell), 0.0) : given(cell);
          count += 1;
          sum += value - mean;
          squares += std::pow(value - mean, 2) + variance;
        }
      }
      if (count == 0) return;
      mean += sum / count;
      sd = std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.0));
    }
  }

  /// The mean and variance of the cell's value.
  [[nodiscard]] std::pair<double, double> given(double cell) const {
    const std::optional<Limit> limit = limit_of(cell);
    if (!limit || !(sd > 0)) return {number_in(cell), 0};
    const NoiseLaw::Fit fit = NoiseLaw{}.fit((mean - limit->value) / sd, 0, limit->side);
    return {mean - sd * fit.slope, sd * sd * (1 - fit.curvature)};
  }

  double mean = 0, sd = 0;
};

}  // namespace

Screening::Screening(const Dataset& data, const std::optional<Numbers>& log_scale)
    : data_(&data),
      channels_(std::ssize(data.channels())),
      log_scale_(log_scale.value_or(Numbers{})) {
  const Dataset part = part_of(data, std::clamp<Index>(200'000 / channels_, 400, 3000));
  for (const Trial& trial : part.timeline().trials) part_trials_.push_back(trial.fitted);
  part_ = part.fetch({0, std::ssize(part.timeline().time)});
  const Index rows = std::ssize(data.timeline().time);
  mine_ = data.comm().local_range(rows);
  around_ = {std::max<Index>(mine_.begin - leap_reach, 0), std::min(mine_.end + leap_reach, rows)};
  values_ = data.fetch(around_);
  find_outliers();
  if (!log_scale && choose_log_scales()) find_outliers();
}

double Screening::on_scale(Index channel, double cell) const {
  if (log_scale_.empty() || log_scale_[channel] == 0) return cell;
  return map_cell(cell, [](double value) { return value > 0 ? std::log(value) : NAN; });
}

std::vector<Numbers> Screening::series_of(Index channel) const {
  std::vector<Numbers> trials;
  for (const Range rows : part_trials_) {
    Numbers& series = trials.emplace_back();
    for (Index row = rows.begin; row < rows.end; ++row)
      series.push_back(on_scale(channel, part_[row * channels_ + channel]));
  }
  return trials;
}

void Screening::find_outliers() {
  verdicts_.clear();
  std::vector<Cell> found;
  Numbers series;
  for (Index d = 0; d < channels_; ++d) {
    const LeapVerdict& verdict = verdicts_.emplace_back(series_of(d));
    for (const Trial& trial : data_->timeline().trials) {
      const Range rows{std::max(trial.fitted.begin, around_.begin),
                       std::min(trial.held_out.end, around_.end)};
      if (rows.begin >= rows.end) continue;
      series.clear();
      for (Index row = rows.begin; row < rows.end; ++row)
        series.push_back(on_scale(d, values_[(row - around_.begin) * channels_ + d]));
      const Range places{std::max<Index>(mine_.begin - rows.begin, 0),
                         std::min(mine_.end, rows.end) - rows.begin};
      for (const Leap& leap : find_leaps(series, places, verdict.step)) {
        if (leap.size >= verdict.least_outlier) found.push_back({rows.begin + leap.place, d, NAN});
      }
    }
  }
  std::ranges::sort(found, {}, [](const Cell& cell) { return std::pair(cell.row, cell.channel); });
  outliers_ = data_->comm().concatenate(found);
}

// Only outliers may fail to be positive.
bool Screening::choose_log_scales() {
  Numbers objections(channels_);
  const auto count = [&](Index row, Index d, double change) {
    if (mine_.contains(row) && number_in(values_[(row - around_.begin) * channels_ + d]) <= 0)
      objections[d] += change;
  };
  for (Index row = mine_.begin; row < mine_.end; ++row) {
    for (Index d = 0; d < channels_; ++d) count(row, d, 1);
  }
  for (const Cell& cell : outliers_) count(cell.row, cell.channel, -1);
  data_->comm().reduce(objections);
  Numbers chosen(channels_);
  for (Index d = 0; d < channels_; ++d)
    chosen[d] = objections[d] == 0 && predicts_better_in_logs(d) ? 1 : 0;
  if (std::ranges::max(chosen) > 0) log_scale_ = chosen;
  return !log_scale_.empty();
}

// A plain scale is the simpler, but it pays for the negative values that it expects.
bool Screening::predicts_better_in_logs(Index channel) const {
  constexpr double cost_of_logs = 5;  // nats
  constexpr double most_for_negatives = 8;
  std::vector<Numbers> trials = series_of(channel);
  for (Numbers& series : trials) std::erase_if(series, [](double value) { return !(value > 0); });
  const LeapVerdict plain(trials);
  for (Numbers& series : trials) series = to_numbers(as_vector(series).array().log());
  const LeapVerdict logs(trials);
  if (plain.step == 0) return false;

  double jacobian = 0;
  double count = 0;
  for (const Numbers& series : logs.regular) {
    jacobian += as_vector(series).sum();
    count += static_cast<double>(series.size());
  }
  const CensoredGaussian marginal(plain.regular);
  const double negatives = count * std::erfc(marginal.mean / marginal.sd / std::numbers::sqrt2) / 2;
  return Autoregression(logs.regular).loss + logs.cost + jacobian + cost_of_logs <
         Autoregression(plain.regular).loss + plain.cost + std::min(negatives, most_for_negatives);
}

bool Screening::noise_follows_level() const {
  constexpr double least_dependence = 4;
  return std::ranges::any_of(verdicts_, [](const LeapVerdict& verdict) {
    return Autoregression(verdict.regular).level_dependence > least_dependence;
  });
}

Dataset Screening::regular_rows(bool drops_outliers) const {
  std::vector<Cell> cells = drops_outliers ? outliers_ : std::vector<Cell>{};
  for (Index d = 0; d < channels_; ++d) {
    std::optional<CensoredGaussian> marginal;
    for (Index row = mine_.begin; row < mine_.end; ++row) {
      const double cell = on_scale(d, values_[(row - around_.begin) * channels_ + d]);
      if (!limit_of(cell)) continue;
      if (!marginal) {
        std::vector<Numbers> trials = verdicts_[d].regular;
        for (Numbers& series : series_of(d)) {
          std::erase_if(series, [](double other) { return !limit_of(other); });
          trials.push_back(series);
        }
        marginal.emplace(trials);
      }
      const double value = marginal->given(cell).first;
      const bool is_log = !log_scale_.empty() && log_scale_[d] != 0;
      cells.push_back({row, d, is_log ? std::exp(value) : value});
    }
  }
  return data_->with_cells(cells);
}

}  // namespace hsde
