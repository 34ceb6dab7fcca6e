#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "io/checksum.hpp"
#include "io/csv_output.hpp"
#include "io/output_folder.hpp"
#include "parallel/memory.hpp"
#include "rom/field_file.hpp"
#include "rom/left_out.hpp"
#include "rom/rom.hpp"

namespace hsde {
namespace {

constexpr Index max_entries = std::numeric_limits<int>::max();  // PETSc's usual indices

/// This rank's cells of every frame.
struct Snapshots {
  Shape field;
  Range training;
  Numbers time;
  Matrix values;   // [frames, cells]
  Vector weights;  // [cells]
  bool dated = false;
  std::vector<Index> masked{};  // cells, whose values are zero here
};

void validate(const PodOptions& options) {
  if (options.modes.has_value() == options.energy.has_value()) {
    refuse("Give either --modes, a number of modes, or --energy, a share such as 0.9.");
  }
  if (options.modes && *options.modes < 1)
    refuse("--modes is {}. Give at least 1.", *options.modes);
  if (options.energy && !(*options.energy > 0 && *options.energy <= 1)) {
    refuse("--energy is {}. Give a share above 0 and up to 1.", *options.energy);
  }
}

Range training_frames(const std::vector<Index>& train, Index frames) {
  if (train.empty()) return {0, frames};
  if (train.size() != 2 || train[0] < 0 || train[1] <= train[0] || train[1] >= frames) {
    refuse("--train is {}. Give FIRST:LAST, two rising frames from 0 to {}.", fmt::join(train, ":"),
           frames - 1);
  }
  return {train[0], train[1] + 1};
}

/// /snapshots; but other formats than HDF5 have their writers' names, and there it is the largest.
std::string name_of_snapshots(const FieldFile& file) {
  if (file.has("snapshots") || file.arrays().format() == ArrayFile::Format::hdf5)
    return "snapshots";
  std::vector<std::string> names;
  Index most = 0;
  for (const StoredArray& array : file.arrays().arrays()) {
    const Index count = array.kind == StoredArray::Kind::numbers ? count_entries(array.shape) : -1;
    if (count > most) names.clear();
    if (count >= most) names.push_back(array.name);
    most = std::max(most, count);
  }
  if (names.size() > 1)
    file.fail(fmt::format("any of {} could be the snapshots", list_briefly(names)));
  return names.empty() ? "snapshots" : names[0];
}

/// The first, or in MATLAB the last; unless only another suits the times.
std::size_t frame_axis(const ArrayFile& file, const StoredArray& snapshots) {
  const StoredArray* times = file.find_times();
  const std::size_t usual =
      file.format() == ArrayFile::Format::matlab ? snapshots.shape.size() - 1 : 0;
  const bool suits = times != nullptr && snapshots.axes.empty() &&
                     snapshots.shape[usual] == count_entries(times->shape);
  return suits ? usual : time_axis(snapshots, times).value_or(usual);
}

void read_time(const FieldFile& file, Index frames, Snapshots& snapshots) {
  snapshots.time.resize(frames);
  std::iota(snapshots.time.begin(), snapshots.time.end(), 0);
  const StoredArray* times = file.arrays().find_times();
  if (times == nullptr) return;
  if (count_entries(times->shape) != frames)
    file.fail(fmt::format("/{} must list {} times", times->name, frames));
  snapshots.time = to_numbers(file.read(times->name, {}, {0, frames}).transpose());
  snapshots.dated = file.arrays().to_dates(*times, snapshots.time);
}

/// Weights with only the field's last axes repeat along its first: one a cell, for all components.
Vector read_weights(const FieldFile& file, Shape field, Range cells) {
  Vector weights = Vector::Ones(cells.size());
  if (!file.has("weights")) return weights;
  Shape shape = file.shape("weights");
  for (Shape* axes : {&shape, &field}) std::erase(*axes, 1);  // MATLAB's vectors have two
  if (shape.size() > field.size() || !std::equal(shape.rbegin(), shape.rend(), field.rbegin())) {
    file.fail(fmt::format("/weights is [{}], but must have the field's shape [{}] or its last axes",
                          fmt::join(shape, ", "), fmt::join(field, ", ")));
  }
  const Index period = count_entries(shape);
  for (Index next = cells.begin; next < cells.end;) {
    const Range run{next % period, std::min(period, next % period + cells.end - next)};
    weights.segment(next - cells.begin, run.size()) =
        file.read("weights", {}, run, FieldFile::Gaps::allow).transpose();
    next += run.size();
  }
  return weights;
}

/// A cell without any value, such as one of land, takes no part. Nor does one that a netCDF file
/// fills in some frames, as under ice; in other formats, a stray NaN is an error.
void mask_cells(const FieldFile& file, const std::string& name, Index first, Snapshots& snapshots) {
  Matrix& values = snapshots.values;
  Vector gaps = Vector::Zero(values.cols());
  for (Index frame = 0; frame < values.rows(); ++frame)
    gaps += values.row(frame).array().isNaN().cast<double>().matrix().transpose();
  for (Index cell = 0; cell < values.cols(); ++cell) {
    if (gaps(cell) == 0) continue;
    if (gaps(cell) < static_cast<double>(values.rows()) &&
        file.arrays().format() != ArrayFile::Format::netcdf) {
      Index frame = 0;
      while (!std::isnan(values(frame, cell))) ++frame;
      file.fail(fmt::format("/{} has nan at entry {} of field {}, counted from 0", name,
                            first + cell, frame));
    }
    values.col(cell).setZero();
    snapshots.weights(cell) = 1;
    snapshots.masked.push_back(cell);
  }
  if (!snapshots.weights.allFinite() || (snapshots.weights.array() <= 0).any())
    file.fail("/weights must all be positive");
}

/// Collective.
Snapshots read_snapshots(const Communicator& comm, const std::filesystem::path& path,
                         const PodOptions& options, const Notify& notify) {
  std::optional<FieldFile> file;
  std::string name;
  Shape shape;
  std::size_t axis = 0;
  comm.together([&] {
    file.emplace(path,
                 "It needs /snapshots [frames, ...] or the array that --variable names, and may "
                 "have /time and /weights.");
    name = options.variable ? *options.variable : name_of_snapshots(*file);
    shape = file->shape(name);
    if (shape.size() >= 2) axis = frame_axis(file->arrays(), *file->arrays().find(name));
    if (shape.size() < 2 || shape[axis] < 2 || count_entries(shape) == 0) {
      file->fail(fmt::format("/{} is [{}], not two or more fields", name, fmt::join(shape, ", ")));
    }
  });
  const Index frames = shape[axis];
  Snapshots snapshots{shape, training_frames(options.train, frames), {}, {}, {}};
  snapshots.field.erase(snapshots.field.begin() + static_cast<Index>(axis));
  if (name != "snapshots" || axis > 0) {
    notify(fmt::format("The snapshots are {} frames of [{}], from {}.", frames,
                       fmt::join(snapshots.field, ", "),
                       file->arrays().format() == ArrayFile::Format::numpy ? path.string() : name));
  }
  const Index cells = count_entries(snapshots.field);
  const Index most_cells = (cells + comm.size() - 1) / comm.size();
  if (cells < 0 || cells > max_entries || most_cells > max_entries / frames) {
    refuse(
        "/snapshots is [{}]. A field, and a rank's share of all frames, may have {} values. "
        "Use more ranks, or fewer frames.",
        fmt::join(shape, ", "), max_entries);
  }
  const Index most_modes = std::min(cells, snapshots.training.size() - 1);
  if (options.modes > most_modes) {
    refuse("--modes is {}, but {} frames of {} values have at most {} about their mean. Lower it.",
           *options.modes, snapshots.training.size(), cells, most_modes);
  }
  // The modes are held twice, beside a fold's and Lanczos vectors twice their number.
  const Index vectors = 5 * options.modes.value_or(32) + 32;
  check_memory(comm, 8 * static_cast<double>(most_cells * frames + vectors * (most_cells + frames)),
               "The decomposition", "Use more nodes, or fewer frames.");
  comm.together([&] {
    const Range mine = comm.local_range(cells);
    read_time(*file, frames, snapshots);
    snapshots.weights = read_weights(*file, snapshots.field, mine);
    snapshots.values = file->read(name, axis, mine, FieldFile::Gaps::allow);
    mask_cells(*file, name, mine.begin, snapshots);
  });
  const Index masked = comm.sum(std::ssize(snapshots.masked));
  if (masked == cells)
    refuse("Every cell of {} lacks a value in some frame. Remove the empty frames.", path.string());
  if (masked > 0) notify(fmt::format("Masked {} of {} cells, which lack values.", masked, cells));
  return snapshots;
}

void write_coefficients(const Communicator& comm, const std::filesystem::path& path,
                        const Numbers& time, bool dated, const Matrix& coefficients) {
  std::string header = "time";
  for (Index k = 1; k <= coefficients.rows(); ++k) header += fmt::format(",a{}", k);
  std::string lines;
  const Range mine = comm.local_range(std::ssize(time));
  for (Index frame = mine.begin; frame < mine.end; ++frame) {
    fmt::format_to(std::back_inserter(lines), "{},{}\n", format_time(time[frame], dated),
                   fmt::join(to_numbers(coefficients.col(frame)), ","));
  }
  write_csv(comm, path, header, lines);
}

}  // namespace

std::string pod(const Communicator& comm, const std::filesystem::path& path,
                const PodOptions& options, const std::filesystem::path& out, const Notify& notify) {
  validate(options);
  auto [field, training, time, values, weights, dated, masked] =
      read_snapshots(comm, path, options, notify);
  const OutputFolder folder(comm, out, {path});
  const FileNames names{"basis.h5", "coefficients.csv"};
  folder.claim(names);

  // Differences from one frame, so that a constant cell becomes zero and not rounding error.
  const Vector reference = values.row(training.begin);
  values.rowwise() -= reference.transpose();
  Vector mean = Vector::Zero(values.cols());
  for (Index frame = training.begin; frame < training.end; ++frame) mean += values.row(frame);
  mean /= static_cast<double>(training.size());
  values.rowwise() -= mean.transpose();
  mean += reference;
  const Vector roots = weights.cwiseSqrt();
  values.array().rowwise() *= roots.transpose().array();

  Decomposition basis =
      decompose(comm, values, training, {options.modes, options.energy.value_or(1)});
  const Index count = basis.modes.rows();
  if (count == 0) {
    refuse(
        "The training frames of {} do not vary, or their squares overflow, so they have no "
        "modes. Check /snapshots and --train.",
        path.string());
  }
  if (options.modes > count) {
    notify(fmt::format("The snapshots have only {} mode(s) above rounding error.", count));
  }
  Vector left_out = left_out_of_new_frames(comm, values, training, basis).cwiseQuotient(weights);
  basis.modes.array().rowwise() /= roots.transpose().array();
  for (const Index cell : masked) mean(cell) = NAN;
  Numbers energy;
  for (double sum = 0; const double value : basis.singular_values) {
    energy.push_back((sum += value * value) / basis.total_energy);
  }

  Matrix by_frame = basis.coefficients.transpose();
  const auto hash = [](std::span<const double> part) { return checksum(std::as_bytes(part)); };
  const std::uint64_t of_fields = comm.sum(hash(entries_of(mean)) + hash(entries_of(basis.modes)));
  std::string id = fmt::format("{:016x}", of_fields + hash(time) + hash(entries_of(by_frame)));
  comm.broadcast(id);

  Hdf5Writer file(comm);
  file.add_text("id", id);
  file.add("time", time);
  file.add("coefficients", entries_of(by_frame), {by_frame.rows(), count});
  file.add_fields("mean", entries_of(mean), {}, field);
  file.add_fields("left_out", entries_of(left_out), {}, field);
  file.add_fields("modes", entries_of(basis.modes), {count}, field);
  file.add("singular_values", basis.singular_values);
  file.add("energy", energy);
  file.add("train", std::vector<std::int64_t>{training.begin, training.end - 1}, {2});
  file.add_counting("mode", count);
  file.name_axes({"mean", "left_out"}, field_axes({}, field));
  file.name_axes({"modes", "singular_values", "energy"}, field_axes({"mode"}, field));
  file.name_axes({"train"}, {"bound"});
  file.name_axes({"coefficients"}, {"time", "mode"});
  folder.write(names, id, [&, &frame_times = time, are_dates = dated] {
    file.write(folder / names[0]);
    write_coefficients(comm, folder / names[1], frame_times, are_dates, basis.coefficients);
  });
  return fmt::format("{} mode(s) hold {:.2f}% of the energy of frames {} to {}.", count,
                     100 * energy.back(), training.begin, training.end - 1);
}

}  // namespace hsde
