#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/fail.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "readers/arrays/array_file.hpp"
#include "readers/arrays/series_block.hpp"
#include "readers/formats.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

/// The arrays of a file that run along its times, side by side as a table.
class ArrayTable {
 public:
  ArrayTable(const std::filesystem::path& path, const DataOptions& options)
      : file_(open_array_file(path, "docs/data.md describes the layout of a series.")),
        options_(&options),
        source_(path.string()) {
    const std::vector<Column> given = time_columns(options);
    const auto* name = given.size() == 1 ? std::get_if<std::string>(given.data()) : nullptr;
    times_ =
        name != nullptr && file_->find(*name) != nullptr ? file_->find(*name) : file_->find_times();
    add_arrays();
    for (const auto& [other, length] :
         {std::pair{"trial", rows()}, {"exposure", rows()}, {"channel", width_}}) {
      if (const StoredArray* array = file_->find(other); array != nullptr && applies(*array))
        check_length(*array, length);
    }
  }

  [[nodiscard]] const ArrayFile& file() const { return *file_; }
  [[nodiscard]] Index rows() const { return trials_ * steps_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] bool has_trials() const { return trials_ > 1 || file_->find("trial") != nullptr; }

  /// With an id in `trials` for each row, if the file has trials.
  [[nodiscard]] Series read(Range rows) const {
    Series series;
    series.channels = names();
    for (Index row = rows.begin; row < rows.end;) {
      const Index trial = row / steps_;
      const Range steps{row % steps_, std::min(steps_, rows.end - trial * steps_)};
      append(trial, steps, series);
      row += steps.size();
    }
    if (const StoredArray* exposure = file_->find("exposure"))
      series.exposure = file_->entries(*exposure, rows);
    if (const StoredArray* ids = file_->find("trial"); ids != nullptr && trials_ == 1)
      series.trials = labels(*ids, rows);
    if (options_->time_step) return series;
    if (times_ != nullptr) {
      series.dated = file_->to_dates(*times_, series.time);
    } else {
      take_time_column(series);
    }
    return series;
  }

 private:
  struct Member {
    const StoredArray* array;
    std::size_t axis;
    Index width;
  };

  /// An array of trials numbers them itself, and a cell array cannot name the channels.
  [[nodiscard]] bool applies(const StoredArray& array) const {
    if (array.name == "channel")
      return members_.size() == 1 && array.kind != StoredArray::Kind::other;
    return array.name != "trial" || trials_ == 1;
  }

  void check_length(const StoredArray& array, Index length) const {
    if (count_entries(array.shape) == length && std::ranges::count(array.shape, length) > 0) return;
    file_->fail(fmt::format("/{} is {} rows by {} channels, so /{} must list {} entries",
                            members_[0].array->name, rows(), width_, array.name, length));
  }

  /// /values alone; else all arrays with the axis of the times, or else the largest.
  void add_arrays() {
    std::vector<const StoredArray*> arrays;
    for (const StoredArray& array : file_->arrays()) {
      const bool is_key = &array == times_ || is_one_of(array.name, "trial channel exposure") ||
                          lower_case(array.name).find("time") != std::string::npos;
      if (!is_key && array.kind == StoredArray::Kind::numbers && count_entries(array.shape) != 1)
        arrays.push_back(&array);
    }
    if (const StoredArray* values = file_->find("values")) arrays = {values};
    if (arrays.empty()) file_->fail("it has no /values, nor any other plain array of real numbers");
    for (const StoredArray* array : arrays) {
      if (const auto axis = time_axis(*array, times_)) add(*array, *axis);
    }
    if (!members_.empty()) {
      if (times_ != nullptr) check_length(*times_, steps_);
      return;
    }
    const StoredArray& largest = **std::ranges::max_element(
        arrays, {}, [](const StoredArray* a) { return count_entries(a->shape); });
    const Shape& shape = largest.shape;
    if (shape.empty() || shape.size() > 3)
      file_->fail("/" + largest.name + " must be [rows, channels]");
    const bool is_row = largest.column_major && shape.size() == 2 && shape[0] == 1;
    const std::size_t axis = shape.size() == 3 || is_row ? 1 : 0;
    for (const StoredArray* array : arrays) {
      if (array->shape.size() == shape.size() && array->shape[axis] == shape[axis])
        add(*array, axis);
    }
    if (times_ != nullptr) check_length(*times_, steps_);
  }

  /// Of three axes with the time in the middle, the first is that of the trials.
  void add(const StoredArray& array, std::size_t axis) {
    const Index count = count_entries(array.shape);
    if (count <= 0) file_->fail("/" + array.name + " is empty, or too large");
    const Index trials = array.shape.size() == 3 && axis == 1 ? array.shape[0] : 1;
    if (!members_.empty() && (trials != trials_ || array.shape[axis] != steps_)) {
      file_->fail(fmt::format("/{} and /{} differ in their trials or times",
                              members_[0].array->name, array.name));
    }
    trials_ = trials;
    steps_ = array.shape[axis];
    members_.push_back({&array, axis, count / rows()});
    width_ += members_.back().width;
  }

  /// Fortran pads its texts with spaces.
  [[nodiscard]] std::vector<std::string> labels(const StoredArray& array, Range range) const {
    std::vector<std::string> texts = file_->labels(array, range);
    for (std::string& text : texts) {
      if (std::ranges::any_of(text, [](unsigned char byte) { return byte > 127; })) {
        text = decode_text(text, options_->encoding, source_ + ", /" + array.name);
      }
      text = std::string(trim(text));
    }
    return texts;
  }

  [[nodiscard]] std::vector<std::string> names() const {
    if (const StoredArray* given = file_->find("channel"); given != nullptr && applies(*given)) {
      return labels(*given, {0, width_});
    }
    std::vector<std::string> all;
    for (const auto& [array, axis, width] : members_) {
      const std::string name = decode_text(array->name, {}, source_);
      for (Index d = 1; d <= width; ++d) {
        all.push_back(is_one_of(name, "values column") ? fmt::format("column {}", d)
                      : width > 1                      ? fmt::format("{}_{}", name, d)
                                                       : name);
      }
    }
    return all;
  }

  void append(Index trial, Range steps, Series& series) const {
    series.values.resize(series.values.size() + steps.size() * width_);
    double* out = std::span(series.values).last(steps.size() * width_).data();
    std::vector<double> part;
    for (const auto& [array, axis, width] : members_) {
      if (width < width_) part.resize(steps.size() * width);
      file_->read(*array, axis, steps, {trial * width, (trial + 1) * width},
                  part.empty() ? out : part.data());
      for (Index row = 0; !part.empty() && row < steps.size(); ++row) {
        std::copy_n(part.begin() + row * width, width, out + row * width_);
      }
      out += width;
    }
    if (trials_ > 1)
      series.trials.resize(series.trials.size() + steps.size(), std::to_string(trial));
    if (options_->time_step) {
      for (Index step = steps.begin; step < steps.end; ++step) {
        series.time.push_back(static_cast<double>(step) * *options_->time_step);
      }
    } else if (times_ != nullptr) {
      std::ranges::copy(file_->entries(*times_, steps), std::back_inserter(series.time));
    }
  }

  /// A bare matrix is a table without a header: the time is its first column, if that rises.
  void take_time_column(Series& series) const {
    const std::vector<Column> given = time_columns(*options_);
    const Member& first = members_[0];
    std::vector<double> start(std::min<Index>(steps_, 1000));
    file_->read(*first.array, first.axis, {0, std::ssize(start)}, {0, 1}, start.data());
    const bool is_matrix =
        first.width > 1 && first.array->name != "values" && first.array->axes.empty();
    if (given.size() != 1 && (!is_matrix || std::ranges::adjacent_find(
                                                start, std::not_fn(std::less{})) != start.end())) {
      file_->fail("it has no /time; set data.time_step, or data.time");
    }
    const Index column = given.size() == 1 ? find_place(given[0], series.channels, source_,
                                                        "array or column", "data.time")
                                           : 0;
    series.channels.erase(series.channels.begin() + column);
    Index kept = 0;
    for (Index i = 0; i < std::ssize(series.values); ++i) {
      if (i % width_ == column) {
        series.time.push_back(series.values[i]);
      } else {
        series.values[kept++] = series.values[i];
      }
    }
    series.values.resize(kept);
  }

  std::unique_ptr<ArrayFile> file_;
  const DataOptions* options_;
  std::string source_;
  const StoredArray* times_ = nullptr;
  std::vector<Member> members_;
  Index trials_ = 1, steps_ = 0, width_ = 0;
};

}  // namespace

Series read_array_series(const DataOptions& options, Index part, Index parts, Index most_values) {
  std::vector<Index> counts;
  Index total = 0;
  for (const auto& path : options.path) {
    const ArrayTable table(path, options);
    total += counts.emplace_back(table.rows());
    if (total > max_series_rows) {
      refuse("{} brings the rows to {}; the limit is {}. Thin the series.", path.string(), total,
             max_series_rows);
    }
    if (table.width() > max_series_channels) {
      refuse("{} has {} channels; the limit is {}. Reduce them to modes with hsde pod.",
             path.string(), table.width(), max_series_channels);
    }
    if (total * table.width() / parts > most_values) {
      refuse("{} brings a rank beyond the limit of {} values. Thin the series{}.", path.string(),
             most_values, most_values == max_block_cells ? ", or use more ranks" : "");
    }
  }

  const Range mine = even_part(total, part, parts);
  const std::vector<std::string> ids = file_ids(options.path);
  Series all;
  bool has_exposure = false;
  std::unordered_map<std::string, Index> trial_index;
  for (Index n = 0, first = 0; n < std::ssize(counts); first += counts[n++]) {
    const Range rows{std::clamp<Index>(mine.begin - first, 0, counts[n]),
                     std::clamp<Index>(mine.end - first, 0, counts[n])};
    const ArrayTable table(options.path[n], options);
    const ArrayFile& file = table.file();
    Series block = table.read(rows);
    const std::vector<std::string> labels = std::exchange(block.trials, {});
    check_series(block, options.path[n], rows.begin);
    select_and_transform(block, options, options.path[n], by_row(options.path[n], rows.begin));
    if (n == 0) {
      has_exposure = file.find("exposure") != nullptr;
      all = std::move(block);
    } else {
      check_dated_alike(options.path[0].string(), all.dated, options.path[n].string(), block.dated);
      if (block.channels != all.channels || block.inputs != all.inputs) {
        file.fail("its channels are not those of " + options.path[0].string());
      }
      if ((file.find("exposure") != nullptr) != has_exposure) {
        file.fail(fmt::format("only one of it and {} has /exposure", options.path[0].string()));
      }
      for (const auto member :
           {&Series::time, &Series::values, &Series::exposure, &Series::input_values}) {
        std::ranges::copy(block.*member, std::back_inserter(all.*member));
      }
    }

    const bool labelled = table.has_trials();
    const std::string prefix = ids.size() > 1 ? ids[n] + (labelled ? "/" : "")
                               : labelled     ? ""
                                              : "0";
    for (Index row = 0; row < rows.size(); ++row) {
      const auto [entry, is_new] =
          trial_index.try_emplace(labelled ? prefix + labels[row] : prefix, trial_index.size());
      if (is_new) all.trials.push_back(entry->first);
      all.trial.push_back(entry->second);
    }
  }
  return all;
}

}  // namespace hsde
