#include "base/fail.hpp"
#include "readers/arrays/array_file.hpp"

#ifdef HSDE_WITH_NETCDF

#include <netcdf.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "data/dates.hpp"
#include "io/hdf5_handle.hpp"
#include "readers/table/cell.hpp"

namespace hsde {
namespace {

/// Follows the CF conventions for missing values, packing and times.
class NetcdfFile final : public ArrayFile {
 public:
  NetcdfFile(const std::filesystem::path& path, const std::string& advice)
      : ArrayFile(path, Format::netcdf, advice) {
    // A relative path might pass for a URL.
    check(nc_open(std::filesystem::canonical(path).c_str(), NC_NOWRITE, &file_.id));
    int variables = 0;
    check(nc_inq_nvars(file_.id, &variables));
    for (int variable = 0; variable < variables; ++variable) add(describe(variable));
  }

  [[nodiscard]] std::vector<std::string> labels(const StoredArray& array,
                                                Range range) const override {
    if (array.kind != StoredArray::Kind::text) return ArrayFile::labels(array, range);
    const int variable = id_of(array);
    const auto [type, axes] = type_and_axes(variable);
    std::vector<std::string> texts;
    for (Index i = range.begin; i < range.end; ++i) {
      std::vector<std::size_t> start(axes.size());
      std::vector<std::size_t> count(axes.size(), 1);
      start.at(0) = i;
      if (type == NC_STRING) {
        char* text = nullptr;
        check(nc_get_var1_string(file_.id, variable, start.data(), &text));
        texts.push_back(take(text));
      } else {
        check(nc_inq_dimlen(file_.id, axes.back(), &count.back()));
        std::string text(count.back(), '\0');
        check(nc_get_vara_text(file_.id, variable, start.data(), count.data(), text.data()));
        texts.push_back(text.substr(0, text.find('\0')));
      }
    }
    return texts;
  }

  bool to_dates(const StoredArray& array, std::span<double> values) const override {
    const std::string units = lower_case(text(id_of(array), "units"));
    const std::string calendar = lower_case(text(id_of(array), "calendar"));
    const std::size_t since = units.find(" since ");
    constexpr std::array<std::pair<std::string_view, double>, 7> per_day = {
        {{"days day d", 1},
         {"hours hour hrs hr h", 24},
         {"minutes minute mins min", 1440},
         {"seconds second secs sec s", 86400},
         {"milliseconds ms", 864e5},
         {"microseconds us", 864e8},
         {"nanoseconds ns", 864e11}}};
    const auto* unit = std::ranges::find_if(
        per_day, [&](const auto& known) { return is_one_of(units.substr(0, since), known.first); });
    // Months have no fixed length, and a model's calendar has days that ours lacks.
    if (since == units.npos || unit == per_day.end() ||
        !(calendar.empty() || is_one_of(calendar, "standard gregorian proleptic_gregorian"))) {
      return false;
    }
    const std::string_view origin = trim(std::string_view(units).substr(since + 7));
    std::vector<DateReader> readers = DateReader::candidates(origin, 0);
    if (readers.empty())
      fail(fmt::format("the units of /{} have no date: {}", array.name, excerpt(units)));
    double first = readers[0].read(origin).value();
    // Before 1582-10-15, the standard calendar is Julian. Its centuries begin in March here.
    if (first < -141427 && calendar != "proleptic_gregorian") {
      const double century = std::floor((first + 719468) / 36524.25);
      first += century - std::floor(century / 4) - 2;
    }
    for (double& value : values) value = first + value / unit->second;
    return true;
  }

 private:
  struct Handle {
    Handle() = default;
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {
      if (id >= 0) nc_close(id);
    }
    int id = -1;
  };

  void check(int status) const {
    if (status != NC_NOERR) fail(nc_strerror(status));
  }

  static std::string take(char* owned) {
    const std::unique_ptr<char*, void (*)(char**)> owner(&owned,
                                                         [](char** s) { nc_free_string(1, s); });
    return owned != nullptr ? owned : "";
  }

  [[nodiscard]] int id_of(const StoredArray& array) const {
    return static_cast<int>(&array - arrays().data());
  }

  [[nodiscard]] std::pair<nc_type, std::vector<int>> type_and_axes(int variable) const {
    int rank = 0;
    nc_type type = NC_NAT;
    check(nc_inq_varndims(file_.id, variable, &rank));
    std::vector<int> axes(rank);
    check(nc_inq_var(file_.id, variable, nullptr, &type, nullptr, axes.data(), nullptr));
    return {type, axes};
  }

  [[nodiscard]] StoredArray describe(int variable) const {
    std::array<char, NC_MAX_NAME + 1> name{};
    check(nc_inq_varname(file_.id, variable, name.data()));
    StoredArray array{name.data(), {}};
    auto [type, axes] = type_and_axes(variable);
    if (type == NC_CHAR && !axes.empty()) axes.pop_back();  // the letters
    if (type == NC_CHAR || type >= NC_STRING) {
      array.kind =
          type > NC_STRING || axes.empty() ? StoredArray::Kind::other : StoredArray::Kind::text;
    }
    for (const int axis : axes) {
      std::size_t size = 0;
      check(nc_inq_dim(file_.id, axis, name.data(), &size));
      array.shape.push_back(static_cast<Index>(size));
      array.axes.emplace_back(name.data());
    }
    // The library makes up the axes of a file that only has the attributes.
    if (!axes.empty() && array.axes[0].starts_with("phony_dim")) array.axes.clear();
    return array;
  }

  /// Empty if there is no such attribute.
  [[nodiscard]] std::string text(int variable, const char* name) const {
    nc_type type = NC_NAT;
    std::size_t size = 0;
    if (nc_inq_att(file_.id, variable, name, &type, &size) == NC_ENOTATT) return {};
    if (char* owned = nullptr; type == NC_STRING && size == 1) {
      check(nc_get_att_string(file_.id, variable, name, &owned));
      return take(owned);
    }
    std::string letters(size, '\0');
    check(nc_get_att_text(file_.id, variable, name, letters.data()));
    return letters.substr(0, letters.find('\0'));
  }

  [[nodiscard]] std::vector<double> numbers(int variable, const char* name,
                                            std::vector<double> otherwise) const {
    std::size_t size = 0;
    if (nc_inq_attlen(file_.id, variable, name, &size) == NC_ENOTATT || size == 0) return otherwise;
    std::vector<double> values(size);
    check(nc_get_att_double(file_.id, variable, name, values.data()));
    return values;
  }

  void read_box(const StoredArray& array, const Shape& start, const Shape& count,
                std::span<double> out) const override {
    const int variable = id_of(array);
    const std::vector<std::size_t> first(start.begin(), start.end());
    const std::vector<std::size_t> size(count.begin(), count.end());
    check(nc_get_vara_double(file_.id, variable, first.data(), size.data(), out.data()));

    // What was never written has the fill value of its type.
    const nc_type type = type_and_axes(variable).first;
    const double unwritten =
        type == NC_SHORT ? NC_FILL_SHORT : (type == NC_INT ? NC_FILL_INT : NC_FILL_DOUBLE);
    std::vector<double> marks = numbers(variable, "missing_value", {});
    marks.push_back(numbers(variable, "_FillValue", {unwritten})[0]);
    if (type == NC_FLOAT) {
      for (double& mark : marks) mark = static_cast<float>(mark);
    }
    const std::vector<double> valid = numbers(variable, "valid_range",
                                              {numbers(variable, "valid_min", {-HUGE_VAL})[0],
                                               numbers(variable, "valid_max", {HUGE_VAL})[0]});
    const double scale = numbers(variable, "scale_factor", {1})[0];
    const double offset = numbers(variable, "add_offset", {0})[0];
    const bool is_unsigned = lower_case(text(variable, "_Unsigned")) == "true";
    const double wrap =
        !is_unsigned ? 0 : (type == NC_BYTE ? 0x1p8 : (type == NC_SHORT ? 0x1p16 : 0x1p32));
    // Writers disagree on whether the valid range of packed values is packed too.
    const bool bounded = scale == 1 && offset == 0 && !is_unsigned;
    for (double& value : out) {
      const bool missing = std::ranges::count(marks, value) > 0 ||
                           (bounded && (value < valid.front() || value > valid.back()));
      value = missing ? NAN : (value < 0 ? value + wrap : value) * scale + offset;
    }
  }

  QuietHdf5 quiet_;
  Handle file_;
};

}  // namespace
}  // namespace hsde

#endif

std::unique_ptr<hsde::ArrayFile> hsde::open_netcdf(const std::filesystem::path& path,
                                                   [[maybe_unused]] const std::string& advice) {
#ifdef HSDE_WITH_NETCDF
  return std::make_unique<NetcdfFile>(path, advice);
#else
  refuse(
      "{} is a netCDF file, and this hsde was built without the netCDF library. Build it with "
      "that, or save the data as plain HDF5.",
      path.string());
#endif
}
