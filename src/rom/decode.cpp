#include "rom/decode.hpp"

#include <charconv>

#include "io/atomic_file.hpp"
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
  const Range cells = comm.local_range(count_entries(field));
  check_memory(comm,
               8 * static_cast<double>(cells.size()) * static_cast<double>(2 * times + 3 * count),
               "Decoding", "Use more nodes, or record fewer times, with a larger --step.");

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

  comm.on_root([&] { create_folder(out); });
  Hdf5Writer file(comm);
  file.add("time", moments.time);
  file.add_fields("mean", entries_of(mean), {times}, field);
  file.add_fields("sd", entries_of(sd), {times}, field);
  file.name_axes({"mean", "sd"}, field_axes({"time"}, field));
  file.write(out / "fields.h5");
  comm.on_root([&] {
    if (const auto text = describe_fields("fields.h5", moments.time, field)) {
      write_text_file(out / "fields.xdmf", *text);
    } else {
      remove_file(out / "fields.xdmf");
      notify("fields.xdmf is left out, as the field has more than three axes of space.");
    }
  });
}

}  // namespace hsde
