#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/fail.hpp"
#include "io/hdf5_reader.hpp"
#include "linalg/dense.hpp"
#include "plan/starting_values.hpp"

namespace hsde {

void read_operators(ModelOptions& model, StartingPoint& start) {
  DriftOptions& drift = model.drift;
  const std::string path = *drift.operators;
  if (!Hdf5Reader::is_hdf5(path)) {
    refuse(
        "model.drift.operators is {}, which is not an HDF5 file that can be read. Check its name.",
        path);
  }
  const Hdf5Reader file(path, Hdf5Reader::Origin::user);
  const Index dim = *model.latent_dim;
  const auto read = [&](const std::string& name, std::size_t indices) {
    if (!file.has(name)) return Numbers{};
    const std::vector<Index> wanted(indices, dim);
    if (file.shape(name) != wanted) {
      refuse(
          "{}: /{} is [{}], and a model of {} states needs [{}]. Cut it, or set model.latent_dim.",
          path, name, fmt::join(file.shape(name), ", "), dim, fmt::join(wanted, ", "));
    }
    Numbers values = file.read<double>(name);
    if (!as_vector(values).allFinite())
      refuse("{}: /{} has a value that is not finite. Correct it.", path, name);
    return values;
  };
  const Numbers constant = read("constant", 1);
  const Numbers linear = read("linear", 2);
  start.quadratic = read("quadratic", 3);
  if (constant.empty() && linear.empty() && start.quadratic.empty()) {
    refuse("{} has none of /constant, /linear and /quadratic. Give the operators those names.",
           path);
  }
  if (drift.offset.empty()) drift.offset = constant;
  if (!drift.matrix.empty()) return;
  for (auto row = linear.begin(); row != linear.end(); row += dim)
    drift.matrix.emplace_back(row, row + dim);
}

}  // namespace hsde
