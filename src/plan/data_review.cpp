#include "plan/data_review.hpp"

#include <fmt/format.h>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

std::string quoted(const std::string& name) {
  return '"' + name + '"';
}

std::string describe_cell(const Dataset& data, Index row, Index channel) {
  const Timeline& timeline = data.timeline();
  const auto trial = std::find_if(timeline.trials.begin(), timeline.trials.end(),
                                  [&](const Trial& t) { return row < t.held_out.end; });
  const bool named = timeline.trials.size() > 1 && trial != timeline.trials.end();
  return fmt::format("{} at time {}{}", quoted(data.channels()[channel]),
                     format_time(timeline.time[row], timeline.dated),
                     named ? " of trial " + trial->id : "");
}

/// Single values that leap from both neighbours by far more than is usual in their channel.
std::vector<std::string> outliers(const ChannelMeans& rows, const Dataset& data) {
  constexpr double leap = 15;  // mean changes: 17 standard deviations of white noise
  const Index channels = std::ssize(data.channels());
  Numbers usual(channels, HUGE_VAL);
  for (int pass = 0; pass < 3; ++pass) {  // Each drops the leaps that swelled the one before.
    usual = rows.mean(0, [&](const Neighbourhood& y) {
      const double change = std::abs(y.value - y.before);
      return change <= 4 * usual[y.channel] ? change : NAN;
    });
  }
  const auto is_outlier = [&](const Neighbourhood& y) {
    const double up = y.value - y.before;
    const double down = y.value - y.after;
    return up * down > 0 && std::min(std::abs(up), std::abs(down)) > leap * usual[y.channel];
  };
  Numbers counts(channels);
  Numbers first_rows(channels, HUGE_VAL);
  rows.for_each_cell([&](const Neighbourhood& y) {
    if (!is_outlier(y)) return;
    counts[y.channel] += 1;
    first_rows[y.channel] = std::min(first_rows[y.channel], static_cast<double>(y.row));
  });
  rows.comm().reduce(counts);
  rows.comm().reduce(first_rows, MPI_MIN);

  const Timeline& timeline = data.timeline();
  std::vector<std::string> found;
  for (Index d = 0; d < channels; ++d) {
    // Where leaps are common, they are the signal.
    if (counts[d] == 0 || counts[d] > 2 + 0.01 * static_cast<double>(timeline.time.size()))
      continue;
    found.push_back(describe_cell(data, static_cast<Index>(first_rows[d]), d) +
                    (counts[d] > 1 ? fmt::format(" ({} in all)", counts[d]) : ""));
  }
  return found;
}

std::vector<std::string> round_off_channels(const Dataset& data, const DataMoments& moments) {
  const Standardization& units = moments.channels;
  const double largest = as_vector(units.scale).maxCoeff();
  std::vector<std::string> found;
  for (Index d = 0; d < units.size(); ++d) {
    // Channels may have very different units, so one that is merely small must be white too.
    const double fraction = units.scale[d] / std::max(largest, std::abs(units.center[d]));
    if (fraction < (moments.roughness[d] > 1.5 ? 1e-6 : 1e-13))
      found.push_back(quoted(data.channels()[d]));
  }
  return found;
}

/// Those at which a Cholesky factorisation of the correlations finds nothing left.
std::vector<std::string> dependent_channels(const Dataset& data, const DataMoments& moments) {
  const Index channels = moments.channels.size();
  std::vector<std::string> found;
  if (std::ssize(data.timeline().time) < 2 * channels) return found;
  Matrix correlation = Eigen::Map<const Matrix>(moments.correlation.data(), channels, channels);
  correlation.diagonal().array() += 1e-11;  // so that a wiped-out pivot spoils no later one
  const Vector left = covariance_root(correlation).diagonal().cwiseAbs2();
  for (Index d = 0; d < channels; ++d) {
    if (left(d) <= 1e-7) found.push_back(quoted(data.channels()[d]));
  }
  return found;
}

}  // namespace

std::vector<std::string> review_data(const ChannelMeans& rows, const Dataset& data,
                                     const DataMoments& moments, const ModelSpec& model) {
  std::vector<std::string> warnings;
  const auto warn = [&](fmt::format_string<std::string> text,
                        const std::vector<std::string>& items) {
    if (!items.empty()) warnings.push_back(fmt::format(text, first_few(items)));
  };
  warn(
      "These channels are linearly dependent on earlier ones: {}. Leave them out with "
      "data.channels, or lower model.latent_dim.",
      dependent_channels(data, moments));
  if (model.has_counts()) return warnings;  // leaps are what counts do
  warn(
      "There seem to be outliers: {}. They inflate the noise; if they are errors, write NaN there.",
      outliers(rows, data));
  warn(
      "These channels look like round-off: {}. Each counts as much as any other; leave them out "
      "with data.channels.",
      round_off_channels(data, moments));
  return warnings;
}

void check_values(const Dataset& data, const ModelSpec& model) {
  const Timeline& timeline = data.timeline();
  if (!model.has_counts()) return;
  const Index channels = std::ssize(data.channels());
  const Range mine = data.comm().local_range(std::ssize(timeline.time));
  const Numbers values = data.fetch(mine);
  data.comm().together([&] {
    for (Index i = 0; i < std::ssize(values); ++i) {
      if (std::isnan(values[i]) || (values[i] >= 0 && values[i] == std::round(values[i]))) continue;
      refuse(R"({} is {}, which is not a count. Correct it, leave the channel out, or set )"
             R"(model.observation.kind = "gaussian".)",
             describe_cell(data, mine.begin + i / channels, i % channels), values[i]);
    }
  });
}

}  // namespace hsde
