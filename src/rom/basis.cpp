#include "rom/basis.hpp"

#include <charconv>

#include "io/hdf5_reader.hpp"

namespace hsde {

Basis::Basis(const std::filesystem::path& path, const std::vector<std::string>& channels)
    : file(path, "Give the basis.h5 that pod wrote beside the model's data."),
      field(file.shape("mean")) {
  const Shape shape = file.shape("modes");
  if (field.empty() || shape.empty() || Shape(shape.begin() + 1, shape.end()) != field ||
      count_entries(shape) <= 0)
    file.fail("/modes must hold fields of the shape of /mean");
  modes = shape[0];
  const Hdf5Reader texts(path, Hdf5Reader::Origin::user);
  if (texts.has("id") && texts.is_text("id")) id = texts.scalar<std::string>("id");
  for (const std::string& channel : channels) {
    Index number = 0;
    const char* const end = channel.data() + channel.size();
    const bool is_mode =
        channel.starts_with('a') && std::from_chars(&channel[1], end, number).ptr == end;
    if (!is_mode && !used.empty()) break;
    if (!is_mode || number < 1 || number > modes)
      file.fail(fmt::format(R"(its modes are a1 to a{}, but the model has a channel "{}")", modes,
                            channel));
    used.push_back(number - 1);
  }
}

Basis::Cells Basis::read(Range cells) const {
  const Matrix all = file.read("modes", 0, cells);
  Cells found{all(used, Eigen::indexing::all),
              file.read("mean", {}, cells, FieldFile::Gaps::allow).row(0),
              Vector::Zero(cells.size())};
  if (!file.has("left_out")) return found;
  const Matrix train = file.read("train", {}, {0, 2});
  Vector unused =
      file.read("singular_values", {}, {0, modes}).row(0).cwiseAbs2() / (train(1) - train(0) + 1);
  for (const Index mode : used) unused(mode) = 0;
  found.left_out =
      (file.read("left_out", {}, cells) + unused.transpose().lazyProduct(all.cwiseAbs2())).row(0);
  return found;
}

}  // namespace hsde
