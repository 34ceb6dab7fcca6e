#include "rom/decode.hpp"

#include <charconv>
#include <cmath>

#include "io/hdf5_reader.hpp"
#include "io/output_folder.hpp"
#include "linalg/dense.hpp"
#include "parallel/memory.hpp"
#include "rom/coefficient_moments.hpp"
#include "rom/field_file.hpp"
#include "rom/xdmf.hpp"

namespace hsde {
namespace {

/// The mode, counted from 0, of a channel that pod named.
Index mode_of(const std::string& channel, Index modes, const FieldFile& basis) {
  Index number = 0;
  const char* const end = channel.data() + channel.size();
  if (!channel.starts_with('a') || std::from_chars(&channel[1], end, number).ptr != end ||
      number < 1 || number > modes) {
    basis.fail(fmt::format(R"(its modes are a1 to a{}, but the model has a channel "{}")", modes,
                           channel));
  }
  return number - 1;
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

  const Vector frames = basis.read("time", 0, {0, count_entries(basis.shape("time"))}).row(0);
  const Index modes = basis.shape("modes")[0];
  if (frames.size() == 0 || basis.shape("coefficients") != Shape{frames.size(), modes}) {
    basis.fail("/coefficients must have a row for each time and a column for each mode");
  }
  const Matrix coefficients = basis.read("coefficients", 1, {0, modes});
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
void check_basis(const Hdf5Reader& source, const std::filesystem::path& path,
                 const FieldFile& basis, const std::vector<Index>& used, const Notify& notify) {
  const std::string fitted = text_in(source, "internal/basis");
  const std::string given = text_in({path, Hdf5Reader::Origin::user}, "id");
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

  std::optional<FieldFile> basis;
  Shape field;
  Index count = 0;
  std::vector<Index> used;
  comm.together([&] {
    basis.emplace(options.basis, "Give the basis.h5 that pod wrote beside the model's data.");
    field = basis->shape("mean");
    const Shape shape = basis->shape("modes");
    if (field.empty() || shape.empty() || Shape(shape.begin() + 1, shape.end()) != field ||
        count_entries(shape) <= 0) {
      basis->fail("/modes must hold fields of the shape of /mean");
    }
    count = shape[0];
    for (const std::string& name : moments.channels) used.push_back(mode_of(name, count, *basis));
  });
  std::string fit;
  comm.on_root([&] {
    const Hdf5Reader source(coefficients, Hdf5Reader::Origin::hsde);
    fit = text_in(source, "fit");
    check_basis(source, options.basis, *basis, used, notify);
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
    const Matrix modes = basis->read("modes", 1, cells)(used, Eigen::all);
    mean = product(moments.means, modes);
    mean.rowwise() += basis->read("mean", 0, cells).row(0);
    sd.resize(times, cells.size());
    for (Index t = 0; t < times; ++t) {
      const Eigen::Map<const Matrix> covariance(moments.covariances.row(t).data(), channels,
                                                channels);
      sd.row(t) = product(covariance, modes).cwiseProduct(modes).colwise().sum();
    }
    sd = (sd.array() < 0).select(0, sd).cwiseSqrt();
  });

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
