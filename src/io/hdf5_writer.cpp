#include "io/hdf5_writer.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "io/checksum.hpp"

namespace hsde {

void Hdf5Writer::add(const std::string& name, std::span<const double> values, Shape shape) {
  add_copy(name, Type::real, 8, std::move(shape), std::as_bytes(values));
}

void Hdf5Writer::add(const std::string& name, std::span<const std::int64_t> values, Shape shape) {
  add_copy(name, Type::integer, 8, std::move(shape), std::as_bytes(values));
}

void Hdf5Writer::add_text(const std::string& name, const std::string& text) {
  add_texts(name, {text});
  datasets_.back().shape.clear();
}

void Hdf5Writer::add_texts(const std::string& name, const std::vector<std::string>& texts) {
  std::size_t width = 1;
  for (const auto& text : texts) width = std::max(width, text.size());
  std::string padded;
  for (const auto& text : texts) padded.append(text).append(width - text.size(), '\0');
  add_copy(name, Type::text, static_cast<Index>(width), {std::ssize(texts)},
           std::as_bytes(std::span(padded)));
}

void Hdf5Writer::add_counting(const std::string& name, Index count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  add(name, numbers, {count});
}

void Hdf5Writer::add_rows(const std::string& name, std::span<const double> mine, const Shape& row) {
  add_distributed(name, Type::real, row, std::as_bytes(mine));
}

void Hdf5Writer::add_rows(const std::string& name, std::span<const std::int64_t> mine,
                          const Shape& row) {
  add_distributed(name, Type::integer, row, std::as_bytes(mine));
}

void Hdf5Writer::add_fields(const std::string& name, std::span<const double> mine,
                            const Shape& leading, const Shape& field) {
  const Range cells = comm_->local_range(count_entries(field));
  std::uint64_t sum = 0;
  for (Index n = 0; n < count_entries(leading); ++n) {
    sum += checksum(std::as_bytes(mine.subspan(n * cells.size(), cells.size())),
                    n * count_entries(field) + cells.begin);
  }
  Shape shape = leading;
  shape.insert(shape.end(), field.begin(), field.end());
  datasets_.push_back({name, Type::real, 8, shape, comm_->sum(sum)});
  runs_.push_back({std::as_bytes(mine), cells.begin, count_entries(leading), count_entries(field)});
}

void Hdf5Writer::add_attribute(const std::string& name, std::int64_t value) {
  attributes_.emplace_back(name, value);
}

void Hdf5Writer::name_axes(std::initializer_list<std::string> patterns,
                           const std::vector<std::string>& axes) {
  for (const std::string& pattern : patterns) axis_names_.emplace_back(pattern, axes);
}

Labels Hdf5Writer::labels() const {
  Labels labels;
  if (axis_names_.empty()) return labels;
  for (const auto& dataset : datasets_) {
    if (dataset.name.starts_with("internal/")) continue;
    const auto named = std::ranges::find_if(axis_names_, [&](const auto& entry) {
      return fnmatch(entry.first.c_str(), dataset.name.c_str(), 0) == 0;
    });
    const std::string own = dataset.name.substr(dataset.name.rfind('/') + 1);
    for (std::size_t n = 0; n < dataset.shape.size(); ++n) {
      const bool given = named != axis_names_.end() && n < named->second.size();
      labels.axes[dataset.name].push_back({given ? named->second[n]
                                           : dataset.shape.size() == 1
                                               ? own
                                               : fmt::format("{}_{}", own, n),
                                           dataset.shape[n]});
    }
    if (dataset.type == Type::text) labels.notes[dataset.name]["_Encoding"] = "utf-8";
  }
  for (const std::string& name : dates_) labels.notes[name]["units"] = "days since 1970-01-01";
  return labels;
}

void Hdf5Writer::add_copy(const std::string& name, Type type, Index item_bytes, Shape shape,
                          std::span<const std::byte> bytes) {
  // The root's values are written. Another rank's may differ, as its clock does.
  if (!comm_->is_root()) bytes = {};
  datasets_.push_back({name, type, item_bytes, std::move(shape), comm_->sum(checksum(bytes))});
  runs_.push_back({copies_.emplace_back(bytes.begin(), bytes.end())});
}

void Hdf5Writer::add_distributed(const std::string& name, Type type, const Shape& row,
                                 std::span<const std::byte> bytes) {
  const Index width = count_entries(row);
  const Range rows = comm_->place(std::ssize(bytes) / 8 / width);
  Shape shape{comm_->sum(rows.size())};
  shape.insert(shape.end(), row.begin(), row.end());
  datasets_.push_back({name, type, 8, shape, comm_->sum(checksum(bytes, rows.begin * width))});
  runs_.push_back({bytes, rows.begin * width});
}

void Hdf5Writer::check_sizes() const {
  std::vector<double> given;
  given.reserve(runs_.size());
  for (const Runs& runs : runs_) given.push_back(static_cast<double>(runs.bytes.size()));
  comm_->reduce(given);
  comm_->on_root([&] {
    for (std::size_t d = 0; d < datasets_.size(); ++d) {
      if (static_cast<Index>(given[d]) == datasets_[d].bytes()) continue;
      fail(Failure::io, "The values of {} do not match its shape.", datasets_[d].name);
    }
  });
}

std::vector<SharedFile::Stretch> Hdf5Writer::stretches(const std::vector<Index>& starts) const {
  std::vector<SharedFile::Stretch> mine;
  for (std::size_t d = 0; d < datasets_.size(); ++d) {
    const Runs& runs = runs_[d];
    if (runs.bytes.empty()) continue;
    const Index length = std::ssize(runs.bytes) / runs.count;
    for (Index n = 0; n < runs.count; ++n) {
      mine.push_back({starts[d] + (runs.first + n * runs.stride) * datasets_[d].item_bytes,
                      runs.bytes.subspan(n * length, length)});
    }
  }
  return mine;
}

void Hdf5Writer::write(const std::filesystem::path& path,
                       const std::filesystem::path& backup) const {
  check_sizes();
  const Hdf5Layout layout{attributes_, datasets_, labels()};
  // HDF5 cannot recover from a full disk, so room comes first.
  const SharedFile file(*comm_, path, layout.room());
  std::vector<Index> starts;
  // Not through on_root, which would make a plain Error of the RankError.
  if (comm_->is_root()) starts = layout.create(file.path(), path);
  comm_->broadcast(starts);
  file.write(stretches(starts));
  file.commit(backup);
}

}  // namespace hsde
