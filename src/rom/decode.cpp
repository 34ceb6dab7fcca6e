#include <algorithm>
#include <cmath>
#include <vector>

#include "base/spelling.hpp"
#include "io/hdf5_reader.hpp"
#include "io/output_folder.hpp"
#include "linalg/dense.hpp"
#include "parallel/memory.hpp"
#include "rom/basis.hpp"
#include "rom/rom.hpp"

namespace hsde {
namespace {

/// The mean and covariance of the noise-free channels at each time, on every rank.
struct CoefficientMoments {
  std::vector<std::string> channels;
  Numbers time;
  Matrix means;        // [T, D]
  Matrix covariances;  // [T, D * D]
};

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

/// From a forecast.h5, for one `trial`; or from a samples.h5, over its paths or of one `path`.
/// Collective.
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

/// Empty if the file has no such text.
std::string text_in(const Hdf5Reader& file, const std::string& name) {
  return file.has(name) && file.is_text(name) ? file.scalar<std::string>(name) : "";
}

/// Sums of squares for each channel, over the fitted rows whose times the basis has.
struct Comparison {
  Vector from_basis, from_mean;
  Index unmatched = 0;  // rows
};

Comparison compare_coefficients(const Hdf5Reader& source, const FieldFile& basis,
                                const std::vector<Index>& used) {
  const Numbers time = source.read<double>("internal/data_time");
  const Numbers entries = source.read<double>("internal/data_values");
  if (entries.size() != time.size() * used.size()) source.fail("its data have another shape");
  const Eigen::Map<const Matrix> values(entries.data(), std::ssize(time), std::ssize(used));
  const auto present = values.array().isFinite();
  const Vector mean = present.select(values, 0).colwise().sum().cwiseQuotient(
      present.cast<double>().matrix().colwise().sum());

  const Vector frames = basis.read("time", {}, {0, count_entries(basis.shape("time"))}).row(0);
  const Index modes = basis.shape("modes")[0];
  if (frames.size() == 0 || basis.shape("coefficients") != Shape{frames.size(), modes}) {
    basis.fail("/coefficients must have a row for each time and a column for each mode");
  }
  const Matrix coefficients = basis.read("coefficients", 0, {0, modes});
  const double gap = (frames.maxCoeff() - frames.minCoeff()) / static_cast<double>(frames.size());

  Comparison sums{Vector::Zero(values.cols()), Vector::Zero(values.cols())};
  for (Index row = 0; row < values.rows(); ++row) {
    Index frame = 0;
    const bool matches = (frames.array() - time[row]).abs().minCoeff(&frame) <= 1e-3 * gap;
    sums.unmatched += matches ? 0 : 1;
    for (Index d = 0; matches && d < values.cols(); ++d) {
      if (!present(row, d)) continue;
      sums.from_basis(d) += std::pow(values(row, d) - coefficients(frame, used[d]), 2);
      sums.from_mean(d) += std::pow(values(row, d) - mean(d), 2);
    }
  }
  return sums;
}

/// Refuses the basis of another pod than the one whose coefficients the model was fitted to.
void check_basis(const Hdf5Reader& source, const std::filesystem::path& path, const Basis& of,
                 const Notify& notify) {
  const auto& [basis, given, field, modes, used] = of;
  const std::string fitted = text_in(source, "internal/basis");
  if (!given.empty() && given == fitted) return;
  Comparison sums;
  if (!given.empty() && source.has("internal/data_time") && basis.has("coefficients")) {
    sums = compare_coefficients(source, basis, used);
  }
  // The same snapshots give the same coefficients only to rounding, on other ranks or for more
  // modes.
  const double rounding = 1e-12 * sums.from_mean.sum();
  if (rounding > 0 && sums.unmatched == 0 && sums.from_basis.sum() <= rounding) return;
  if (!given.empty() && !fitted.empty()) {
    basis.fail(fmt::format(
        "it is of another pod: its id is {}, and the model was fitted to the coefficients of {}",
        given, fitted));
  }
  if (rounding == 0) {
    notify(
        fmt::format("Nothing shows whether the model was fitted to the coefficients of {}. Make "
                    "sure that it was.",
                    path.string()));
  } else if (Index d = 0; (sums.from_basis - sums.from_mean).maxCoeff(&d) > rounding) {
    basis.fail(
        fmt::format("it is of another pod: its a{} is far from the model's data at the same times",
                    used[d] + 1));
  }
}

}  // namespace

void decode(const Communicator& comm, const std::filesystem::path& coefficients,
            const DecodeOptions& options, const std::filesystem::path& out, const Notify& notify) {
  const CoefficientMoments moments =
      read_moments(comm, coefficients, options.trial, options.path, notify);
  const Index times = std::ssize(moments.time);
  const Index channels = std::ssize(moments.channels);

  std::optional<Basis> basis;
  comm.together([&] { basis.emplace(options.basis, moments.channels); });
  const Shape& field = basis->field;
  const Index count = basis->modes;
  std::string fit;
  comm.on_root([&] {
    const Hdf5Reader source(coefficients, Hdf5Reader::Origin::hsde);
    fit = text_in(source, "fit");
    check_basis(source, options.basis, *basis, notify);
  });
  comm.broadcast(fit);
  const Range cells = comm.local_range(count_entries(field));
  check_memory(comm,
               8 * static_cast<double>(cells.size()) * static_cast<double>(2 * times + 3 * count),
               "Decoding", "Use more nodes, or record fewer times, with a larger --step.");
  const std::optional<std::string> xdmf = describe_fields("fields.h5", moments.time, field);
  const FileNames names = xdmf ? FileNames{"fields.h5", "fields.xdmf"} : FileNames{"fields.h5"};
  const OutputFolder folder(comm, out, {coefficients, options.basis});
  folder.claim(names);

  Matrix mean;
  Matrix sd;
  comm.together([&] {
    const auto [modes, average, left_out] = basis->read(cells);
    const Index used = modes.rows();
    mean = product(moments.means.leftCols(used), modes).rowwise() + average.transpose();
    sd.resize(times, cells.size());
    for (Index t = 0; t < times; ++t) {
      const Eigen::Map<const Matrix> covariance(moments.covariances.row(t).data(), channels,
                                                channels);
      sd.row(t) =
          product(covariance.topLeftCorner(used, used), modes).cwiseProduct(modes).colwise().sum() +
          left_out.transpose();
    }
    sd = (sd.array() < 0).select(0, sd).cwiseSqrt();
    sd = mean.array().isNaN().select(mean, sd);  // masked cells
  });

  if (!basis->file.has("left_out"))
    comm.root_only(notify)(
        "The basis has no /left_out, so /sd lacks what the modes leave out. Run pod again.");

  Hdf5Writer file(comm);
  file.add_text("fit", fit);
  file.add("time", moments.time);
  file.add_fields("mean", entries_of(mean), {times}, field);
  file.add_fields("sd", entries_of(sd), {times}, field);
  file.name_axes({"mean", "sd"}, field_axes({"time"}, field));
  folder.write(names, fit, [&] {
    file.write(folder / names[0]);
    if (xdmf) comm.on_root([&] { write_text_file(folder / names[1], *xdmf); });
  });
  if (xdmf) return;
  folder.remove({"fields.xdmf"});
  comm.root_only(notify)(
      "fields.xdmf is left out, as the field has more than three axes of space.");
}

}  // namespace hsde
