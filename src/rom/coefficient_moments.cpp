#include "rom/coefficient_moments.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "io/hdf5_reader.hpp"
#include "parallel/memory.hpp"
#include "rom/field_file.hpp"

namespace hsde {
namespace {

/// The rows of a forecast that belong to the trial `id`, or to the first.
Range rows_of_trial(const Hdf5Reader& file, const std::optional<std::string>& id,
                    const Notify& notify) {
  const auto ids = file.read<std::string>("trial_id");
  const auto trial = file.read<std::int64_t>("trial");
  std::vector<std::string> present;
  for (const std::int64_t number : trial) {
    if (number < 0 || number >= std::ssize(ids)) file.fail("/trial does not index /trial_id");
    present.push_back(ids[number]);
  }
  if (present.empty()) file.fail("/trial is empty");
  const std::string wanted = id.value_or(present[0]);
  const Index first = std::ranges::find(present, wanted) - present.begin();
  const Index count = std::ranges::count(present, wanted);
  if (count == 0) {
    refuse(R"(The forecast has no trial "{}". Did you mean "{}"?)", wanted,
           nearest(wanted, present));
  }
  if (!id && count < std::ssize(present)) {
    notify(fmt::format("Decoding trial {}. Choose another with --trial.", wanted));
  }
  return {first, first + count};
}

void read_forecast(const Hdf5Reader& file, Range rows, CoefficientMoments& moments,
                   const Notify& notify) {
  file.read_into("signal_mean", rows, entries_of(moments.means));
  file.read_into("signal_covariance", rows, entries_of(moments.covariances));
  if (const auto diverged = file.read<std::int64_t>("diverged", rows).back(); diverged > 0) {
    notify(fmt::format("{} paths diverged. The fields describe the others.", diverged));
  }
}

/// Ranks share the `paths`. A first pass finds the means, a second the covariances. Collective.
void read_samples(const Communicator& comm, const Hdf5Reader& file, Range paths,
                  CoefficientMoments& moments, const Notify& notify) {
  const Range mine = comm.local_range(paths.size());
  Matrix path(moments.means.rows(), moments.means.cols());
  const auto for_each_finite_row = [&](const auto& visit) {
    comm.together([&] {
      for (Index n = paths.begin + mine.begin; n < paths.begin + mine.end; ++n) {
        file.read_into("signal", {n, n + 1}, entries_of(path));
        for (Index t = 0; t < path.rows(); ++t) {
          if (path.row(t).allFinite()) visit(t);
        }
      }
    });
  };
  Vector counts = Vector::Zero(path.rows());
  for_each_finite_row([&](Index t) {
    counts(t) += 1;
    moments.means.row(t) += path.row(t);
  });
  comm.reduce(entries_of(counts));
  comm.reduce(entries_of(moments.means));
  moments.means.array().colwise() /= counts.array();
  for_each_finite_row([&](Index t) {
    const Vector offset = path.row(t) - moments.means.row(t);
    Eigen::Map<Matrix>(moments.covariances.row(t).data(), path.cols(), path.cols()).noalias() +=
        offset * offset.transpose();
  });
  comm.reduce(entries_of(moments.covariances));
  moments.covariances.array().colwise() /= (counts.array() - 1).max(1);
  if (const double lost = static_cast<double>(paths.size()) - counts.minCoeff(); lost > 0) {
    notify(fmt::format("{} paths diverged. The fields describe the others.", lost));
  }
}

}  // namespace

CoefficientMoments read_moments(const Communicator& comm, const std::filesystem::path& file,
                                const std::optional<std::string>& trial, std::optional<Index> path,
                                const Notify& notify) {
  CoefficientMoments moments;
  std::optional<Hdf5Reader> reader;
  bool is_forecast = false;
  Range rows;  // of the forecast, or the paths
  comm.together([&] {
    const FieldFile checked(file, "Give a forecast.h5 or a samples.h5 that hsde wrote.");
    is_forecast = checked.has("signal_mean");
    const Shape shape = checked.shape(is_forecast ? "signal_covariance" : "signal");
    if (shape.size() != 3 || count_entries(shape) <= 0) checked.fail("it has no paths");
    if (is_forecast && path) refuse("--path is for samples, and {} is a forecast.", file.string());
    if (!is_forecast && trial)
      refuse("--trial is for forecasts, and {} is not one.", file.string());
    if (path && (*path < 0 || *path >= shape[0])) {
      refuse("--path is {}. Give a number from 0 to {}.", *path, shape[0] - 1);
    }
    reader.emplace(file, Hdf5Reader::Origin::hsde);
    rows = is_forecast ? rows_of_trial(*reader, trial, notify)
           : path      ? Range{*path, *path + 1}
                       : Range{0, shape[0]};
    moments.channels = reader->read<std::string>("channel");
    moments.time = reader->read<double>("time", is_forecast ? std::optional(rows) : std::nullopt);
  });
  const Index times = std::ssize(moments.time);
  const Index channels = std::ssize(moments.channels);
  check_memory(comm, 8 * static_cast<double>(times * channels * (channels + 2)), "Decoding",
               "Record fewer times, with a larger --step.");
  moments.means.setZero(times, channels);
  moments.covariances.setZero(times, channels * channels);
  if (is_forecast) {
    comm.together([&] { read_forecast(*reader, rows, moments, notify); });
  } else {
    read_samples(comm, *reader, rows, moments, notify);
  }
  return moments;
}

}  // namespace hsde
