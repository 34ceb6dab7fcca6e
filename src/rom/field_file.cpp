#include "rom/field_file.hpp"

#include <cmath>

#include "base/fail.hpp"

namespace hsde {

std::vector<std::string> field_axes(std::vector<std::string> leading, const Shape& field) {
  for (std::size_t n = 1; n <= field.size(); ++n) leading.push_back(fmt::format("axis_{}", n));
  return leading;
}

const StoredArray& FieldFile::numbers(const std::string& name) const {
  const StoredArray* array = file_->find(name);
  if (array == nullptr) fail("it has no /" + name);
  if (array->kind != StoredArray::Kind::numbers) fail("/" + name + " does not hold real numbers");
  return *array;
}

Matrix FieldFile::read(const std::string& name, std::optional<std::size_t> axis, Range cells,
                       Gaps gaps) const {
  const StoredArray& array = numbers(name);
  Matrix values(axis ? array.shape[*axis] : 1, cells.size());
  file_->read(array, axis, {0, values.rows()}, cells, values.data());
  for (Index n = 0; n < values.size(); ++n) {
    const double value = values.data()[n];
    if (std::isfinite(value) || (gaps == Gaps::allow && std::isnan(value))) continue;
    fail(fmt::format("/{} has {} at entry {}{}, counted from 0", name, value,
                     cells.begin + n % cells.size(),
                     axis ? fmt::format(" of field {}", n / cells.size()) : ""));
  }
  return values;
}

}  // namespace hsde
