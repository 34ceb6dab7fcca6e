#include "plan/data_moments.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "linalg/dense.hpp"
#include "model/forcing.hpp"

namespace hsde {
namespace {

double square(double x) {
  return x * x;
}

/// The standard deviation; or for what is constant, its size.
double scale_of(double mean, double variance) {
  const double size = std::abs(mean);
  const double sd = std::sqrt(variance);
  return sd > 1e-14 * size ? sd : size > 0 ? size : 1;
}

/// Of `value`(Neighbourhood).
template <class Value>
Standardization standardization_of(const ChannelMeans& rows, const std::vector<std::string>& names,
                                   Value value) {
  Standardization units;
  units.center = rows.mean(NAN, value);
  units.scale = rows.mean(
      0, [&](const Neighbourhood& y) { return square(value(y) - units.center[y.channel]); });
  for (Index d = 0; d < units.size(); ++d) {
    if (std::isnan(units.center[d])) {
      refuse(R"(The channel "{}" has no value in the rows to fit. Leave it out of data.channels.)",
             names[d]);
    }
    units.scale[d] = scale_of(units.center[d], units.scale[d]);
    if (!(1e-100 < units.scale[d] && units.scale[d] < 1e100)) {
      refuse(
          R"(The channel "{}" has a standard deviation outside 1e-100 to 1e100. Look for a wrong value, or )"
          "change its unit.",
          names[d]);
    }
  }
  return units;
}

/// A missing value counts as the mean, which keeps the matrix positive semidefinite. Of a huge
/// table, every so many rows will do.
Numbers correlation_of(const ChannelMeans& rows, const Standardization& units, Index count) {
  const Index channels = units.size();
  const Index stride = 1 + count / std::max(4 * channels, 2'000'000'000 / (channels * channels));
  Numbers sums(channels * channels);
  Eigen::Map<Matrix> matrix(sums.data(), channels, channels);
  Vector z(channels);
  rows.for_each_row([&](Index index, Range /*trial*/, const double* row) {
    if (index % stride != 0) return;
    for (Index d = 0; d < channels; ++d)
      z(d) = std::isnan(row[d]) ? 0 : units.to_internal(d, row[d]);
    for (Index d = 0; d < channels; ++d) matrix.row(d) += z(d) * z.transpose();
  });
  rows.comm().reduce(sums);
  const Vector inverse_sd = matrix.diagonal().cwiseMax(1e-12).cwiseSqrt().cwiseInverse();
  matrix = inverse_sd.asDiagonal() * matrix * inverse_sd.asDiagonal();
  matrix.diagonal().setOnes();
  return sums;
}

/// The rows in which the quickest channel turns by about two radians; 1 unless that is several.
/// Noise and Brownian motion turn at every row, so only smooth data count as dense.
double rows_in_a_turn(const ChannelMeans& rows, const TrialTimes& trial_times) {
  const auto slope = [](const Neighbourhood& y) {
    return y.gap_before > 0 ? (y.value - y.before) / y.gap_before : NAN;
  };
  const Numbers slopes = rows.mean(0, [&](const Neighbourhood& y) { return square(slope(y)); });
  const Numbers bends = rows.mean(HUGE_VAL, [&](const Neighbourhood& y) {
    return y.gap_after > 0 ? square((y.after - y.value) / y.gap_after - slope(y)) : NAN;
  });
  Index longest = 0;
  for (const Range trial : trial_times.trials) longest = std::max(longest, trial.size());
  double turn = std::min(32.0, static_cast<double>(longest) / 16);
  for (std::size_t d = 0; d < slopes.size(); ++d) {
    if (bends[d] > 0) turn = std::min(turn, 2 * std::sqrt(slopes[d] / bends[d]));
  }
  return turn >= 3 ? std::floor(turn) : 1;
}

/// Over the time of the fitted rows.
Standardization input_units(const TrialTimes& trial_times, Index inputs) {
  const Units plain{trial_times.typical_gap, {}, {}, {Numbers(inputs, 0), Numbers(inputs, 1)}};
  const Batch<double> u(inputs);
  const auto mean = [&](auto term) {
    Numbers means(inputs);
    double duration = 0;
    for (Index trial = 0; trial < std::ssize(trial_times.tracks); ++trial) {
      const Forcing forcing(trial_times.track(trial), trial_times.origin(trial), plain);
      const double end = trial_times.elapsed(trial, trial_times.trials[trial].end - 1);
      for (double time = 0; time < end;) {
        const double length = std::min({forcing.until_knot(time), 1.0, std::max(end - time, 1e-7)});
        forcing.load<double>(time + length / 2, 0, u);
        duration += length;
        time += length;
        for (Index i = 0; i < inputs; ++i)
          means[i] += (term(i, u(i)[0]) - means[i]) * length / duration;
      }
    }
    return means;
  };
  Standardization units;
  units.center = mean([](Index /*i*/, double value) { return value; });
  units.scale = mean([&](Index i, double value) { return square(value - units.center[i]); });
  for (Index i = 0; i < inputs; ++i) units.scale[i] = scale_of(units.center[i], units.scale[i]);
  return units;
}

double typical_exposure(const TrialTimes& trial_times) {
  if (trial_times.exposure.empty()) return trial_times.typical_gap;
  Numbers fitted;
  for (const Range rows : trial_times.trials) {
    fitted.insert(fitted.end(), trial_times.exposure.begin() + rows.begin,
                  trial_times.exposure.begin() + rows.end);
  }
  return median(std::move(fitted));
}

}  // namespace

DataMoments measure_moments(const ChannelMeans& rows, const TrialTimes& trial_times,
                            const Dataset& data, const PosteriorOptions& given) {
  DataMoments moments;
  moments.channels =
      standardization_of(rows, data.channels(), [](const Neighbourhood& y) { return y.value; });
  moments.inputs = input_units(trial_times, data.inputs().size());
  moments.exposure = typical_exposure(trial_times);
  moments.correlation = correlation_of(rows, moments.channels, std::ssize(trial_times.time));
  moments.roughness = rows.mean(1, [&](const Neighbourhood& y) {
    return square((y.value - y.before) / moments.channels.scale[y.channel]);
  });
  if (given.kind.empty() || given.kind == "elements") {
    const double turn = rows_in_a_turn(rows, trial_times);
    moments.rows_a_gap =
        given.min_length ? std::clamp(*given.min_length / trial_times.typical_gap, 1.0, 1e4) : turn;
  }
  moments.typical_gap = moments.rows_a_gap * trial_times.typical_gap;
  return moments;
}

Standardization measure_ceilings(const ChannelMeans& rows, const TrialTimes& trial_times,
                                 const Dataset& data, double exposure) {
  const auto count_of = [&](const Neighbourhood& y) {
    return trial_times.exposure.empty() ? y.value
                                        : y.value * exposure / trial_times.exposure[y.row];
  };
  // How far along its trial a row is.
  const auto along = [&](Index row) {
    const Range trial = *std::ranges::upper_bound(trial_times.trials, row, {}, &Range::end);
    return static_cast<double>(row + 1 - trial.begin) / static_cast<double>(trial.size());
  };
  Numbers largest(data.channels().size(), 1);
  Numbers early = largest;
  rows.for_each_cell([&](const Neighbourhood& y) {
    largest[y.channel] = std::fmax(largest[y.channel], count_of(y));
    if (along(y.row) <= 0.75) early[y.channel] = std::fmax(early[y.channel], count_of(y));
  });
  rows.comm().reduce(largest, MPI_MAX);
  rows.comm().reduce(early, MPI_MAX);
  const Numbers late =
      rows.mean(0, [&](const Neighbourhood& y) { return along(y.row) > 0.9 ? count_of(y) : NAN; });

  constexpr double room_to_grow = 1e4;
  Standardization prior = standardization_of(rows, data.channels(), count_of);
  for (Index d = 0; d < prior.size(); ++d) {
    const double room = late[d] > early[d] ? room_to_grow : 1;
    prior.center[d] = room * std::min(prior.center[d] + 4 * prior.scale[d], 1.4 * largest[d]);
    prior.scale[d] = room * std::min(2 * prior.scale[d], 0.15 * largest[d]);
  }
  return prior;
}

}  // namespace hsde
