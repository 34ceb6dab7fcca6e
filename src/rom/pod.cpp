#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "io/checksum.hpp"
#include "io/csv_output.hpp"
#include "io/output_folder.hpp"
#include "parallel/memory.hpp"
#include "rom/field_file.hpp"
#include "rom/rom.hpp"
#include "rom/svd.hpp"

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

Numbers read_time(const FieldFile& file, Index frames) {
  Numbers time(frames);
  std::iota(time.begin(), time.end(), 0);
  if (!file.has("time")) return time;
  const Shape shape = file.shape("time");
  if (count_entries(shape) != frames) file.fail(fmt::format("/time must list {} times", frames));
  return to_numbers(file.read("time", 0, {0, frames}).transpose());
}

/// Weights with only the field's last axes repeat along its first: one a cell, for all components.
Vector read_weights(const FieldFile& file, const Shape& field, Range cells) {
  Vector weights = Vector::Ones(cells.size());
  if (!file.has("weights")) return weights;
  const Shape shape = file.shape("weights");
  if (shape.empty() || shape.size() > field.size() ||
      !std::equal(shape.rbegin(), shape.rend(), field.rbegin())) {
    file.fail(fmt::format("/weights is [{}], but must have the field's shape [{}] or its last axes",
                          fmt::join(shape, ", "), fmt::join(field, ", ")));
  }
  const Index period = count_entries(shape);
  for (Index next = cells.begin; next < cells.end;) {
    const Range run{next % period, std::min(period, next % period + cells.end - next)};
    weights.segment(next - cells.begin, run.size()) = file.read("weights", 0, run).transpose();
    next += run.size();
  }
  if ((weights.array() <= 0).any()) file.fail("/weights must all be positive");
  return weights;
}

/// Collective.
Snapshots read_snapshots(const Communicator& comm, const std::filesystem::path& path,
                         const PodOptions& options) {
  std::optional<FieldFile> file;
  Shape shape;
  comm.together([&] {
    file.emplace(path, "It needs /snapshots [frames, ...], and may have /time and /weights.");
    shape = file->shape("snapshots");
    if (shape.size() < 2 || shape[0] < 2 || count_entries(shape) == 0) {
      file->fail(fmt::format("/snapshots is [{}], not two or more fields", fmt::join(shape, ", ")));
    }
  });
  const Index frames = shape[0];
  Snapshots snapshots{
      {shape.begin() + 1, shape.end()}, training_frames(options.train, frames), {}, {}, {}};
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
  // The modes are held twice, beside Lanczos vectors twice their number.
  const Index vectors = 4 * options.modes.value_or(32) + 32;
  check_memory(comm, 8 * static_cast<double>(most_cells * frames + vectors * (most_cells + frames)),
               "The decomposition", "Use more nodes, or fewer frames.");
  comm.together([&] {
    snapshots.time = read_time(*file, frames);
    snapshots.weights = read_weights(*file, snapshots.field, comm.local_range(cells));
    snapshots.values = file->read("snapshots", 1, comm.local_range(cells));
  });
  return snapshots;
}

void write_coefficients(const Communicator& comm, const std::filesystem::path& path,
                        const Numbers& time, const Matrix& coefficients) {
  std::string header = "time";
  for (Index k = 1; k <= coefficients.rows(); ++k) header += fmt::format(",a{}", k);
  std::string lines;
  const Range mine = comm.local_range(std::ssize(time));
  for (Index frame = mine.begin; frame < mine.end; ++frame) {
    fmt::format_to(std::back_inserter(lines), "{},{}\n", time[frame],
                   fmt::join(to_numbers(coefficients.col(frame)), ","));
  }
  write_csv(comm, path, header, lines);
}

}  // namespace

std::string pod(const Communicator& comm, const std::filesystem::path& path,
                const PodOptions& options, const std::filesystem::path& out, const Notify& notify) {
  validate(options);
  auto [field, training, time, values, weights] = read_snapshots(comm, path, options);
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
  basis.modes.array().rowwise() /= roots.transpose().array();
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
  file.add_fields("modes", entries_of(basis.modes), {count}, field);
  file.add("singular_values", basis.singular_values);
  file.add("energy", energy);
  file.add("train", std::vector<std::int64_t>{training.begin, training.end - 1}, {2});
  file.add_counting("mode", count);
  file.name_axes({"mean"}, field_axes({}, field));
  file.name_axes({"modes", "singular_values", "energy"}, field_axes({"mode"}, field));
  file.name_axes({"train"}, {"bound"});
  file.name_axes({"coefficients"}, {"time", "mode"});
  folder.write(names, id, [&, &frame_times = time] {
    file.write(folder / names[0]);
    write_coefficients(comm, folder / names[1], frame_times, basis.coefficients);
  });
  return fmt::format("{} mode(s) hold {:.2f}% of the energy of frames {} to {}.", count,
                     100 * energy.back(), training.begin, training.end - 1);
}

}  // namespace hsde
