#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <concepts>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/spelling.hpp"
#include "deck/deck.hpp"
#include "deck/keys.hpp"

namespace hsde {
namespace {

/// `read` gives the T that a node stands for, if any; `expected` says which nodes those are.
template <class T>
struct Syntax;

template <std::integral T>
struct Syntax<T> {
  static std::optional<T> read(const toml::node& node) {
    const auto value = node.value_exact<std::int64_t>();
    if (!value || !std::in_range<T>(*value)) return std::nullopt;
    return static_cast<T>(*value);
  }
  static std::string expected() {
    return fmt::format("an integer below 2^{} in size, without a point or an exponent",
                       std::numeric_limits<T>::digits);
  }
};

template <>
struct Syntax<bool> {
  static std::optional<bool> read(const toml::node& node) { return node.value_exact<bool>(); }
  static std::string expected() { return "true or false"; }
};

template <>
struct Syntax<double> {
  static std::optional<double> read(const toml::node& node) {
    if (const auto integer = node.value_exact<std::int64_t>()) return static_cast<double>(*integer);
    const auto value = node.value_exact<double>();
    return value && std::isfinite(*value) ? value : std::nullopt;
  }
  static std::string expected() { return "a finite number"; }
};

template <>
struct Syntax<std::string> {
  static std::optional<std::string> read(const toml::node& node) {
    return node.value_exact<std::string>();
  }
  static std::string expected() { return "a string in quotes"; }
};

template <>
struct Syntax<std::filesystem::path> {
  static std::optional<std::filesystem::path> read(const toml::node& node) {
    const auto name = node.value_exact<std::string>();
    if (!name || name->empty()) return std::nullopt;
    return *name;
  }
  static std::string expected() { return "a file's name in quotes"; }
};

template <>
struct Syntax<Column> {
  static std::optional<Column> read(const toml::node& node) {
    if (const auto number = Syntax<int>::read(node)) return *number;
    return Syntax<std::string>::read(node);
  }
  static std::string expected() { return "a column's name in quotes or its number"; }
};

template <class T>
struct Syntax<std::optional<T>> : Syntax<T> {};

/// The items of a TOML array, if `read_item` takes them all.
template <class T>
std::optional<std::vector<T>> read_array(const toml::node& node,
                                         std::optional<T> (*read_item)(const toml::node&)) {
  if (!node.is_array()) return std::nullopt;
  std::vector<T> items;
  for (const toml::node& element : *node.as_array()) {
    auto item = read_item(element);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return items;
}

template <class T>
struct Syntax<std::vector<T>> {
  static std::optional<std::vector<T>> read(const toml::node& node) {
    if (const auto only = Syntax<T>::read(node)) return std::vector<T>{*only};
    return read_array(node, Syntax<T>::read);
  }
  static std::string expected() { return Syntax<T>::expected() + ", or a list of such"; }
};

template <>
struct Syntax<TimeColumns> : Syntax<std::vector<Column>> {
  static std::optional<TimeColumns> read(const toml::node& node) {
    auto columns = Syntax<std::vector<Column>>::read(node);
    if (!columns || columns->empty()) return std::nullopt;
    if (columns->size() > 1) return std::move(*columns);
    return std::visit([](const auto& one) { return TimeColumns(one); }, columns->front());
  }
};

template <>
struct Syntax<MissingMarks> {
  static std::optional<MissingMarks> read(const toml::node& node) {
    MissingMarks marks;
    const auto add = [&](const toml::node& item) {
      if (const auto word = Syntax<std::string>::read(item)) marks.words.push_back(*word);
      const auto number = Syntax<double>::read(item);
      if (number) marks.push_back(*number);
      return number || item.is_string();
    };
    const toml::array* list = node.as_array();
    if (list != nullptr ? std::all_of(list->begin(), list->end(), add) : add(node)) return marks;
    return std::nullopt;
  }
  static std::string expected() { return "a finite number or a word in quotes, or a list of such"; }
};

// A flat list could be a row, a column or a diagonal, so a matrix takes no shorthand.
template <>
struct Syntax<NumberRows> {
  static std::optional<Numbers> read_row(const toml::node& node) {
    return read_array(node, Syntax<double>::read);
  }
  static std::optional<NumberRows> read(const toml::node& node) {
    return read_array(node, read_row);
  }
  static std::string expected() { return "rows of finite numbers, as in [[1, 0], [0, 1]]"; }
};

template <>
struct Syntax<Scale> {
  static std::optional<Scale> read(const toml::node& node) {
    if (auto diagonal = Syntax<Numbers>::read(node)) return std::move(*diagonal);
    return Syntax<NumberRows>::read(node);
  }
  static std::string expected() {
    return Syntax<Numbers>::expected() + ", or " + Syntax<NumberRows>::expected();
  }
};

template <>
struct Syntax<TrialChoice> {
  static std::optional<std::string> read_id(const toml::node& node) {
    if (const auto number = node.value_exact<std::int64_t>()) return std::to_string(*number);
    return node.value_exact<std::string>();
  }
  static std::optional<TrialChoice> read(const toml::node& node) {
    if (const auto fraction = Syntax<double>::read(node)) return *fraction;
    if (const auto id = read_id(node)) return std::vector{*id};
    return read_array(node, read_id);
  }
  static std::string expected() { return R"(a fraction, or a list of ids, as in ["a", 7])"; }
};

template <>
struct Syntax<ParameterOptions> {
  static std::optional<ParameterOptions> read(const toml::node& node) {
    if (const auto start = Syntax<double>::read(node)) return ParameterOptions{start};
    if (!node.is_table()) return std::nullopt;
    ParameterOptions parameter;
    for (const auto& [key, value] : *node.as_table()) {
      auto* const member = key == "start"  ? &parameter.start
                           : key == "low"  ? &parameter.low
                           : key == "high" ? &parameter.high
                                           : nullptr;
      if (member == nullptr) return std::nullopt;
      *member = Syntax<double>::read(value);
      if (!*member) return std::nullopt;
    }
    return parameter;
  }
  static std::string expected() { return "a number, or some of { start = 1, low = 0, high = 2 }"; }
};

/// The reader adds its entries one by one.
template <>
struct Syntax<ParameterTable> {
  static std::optional<ParameterTable> read(const toml::node& node) {
    return node.is_table() ? std::optional(ParameterTable{}) : std::nullopt;
  }
  static std::string expected() { return "a table of parameters"; }
};

/// Rounds as DateReader does, so that a window that ends at the time of a row includes that row.
double days_since_epoch(const toml::date_time& moment) {
  namespace chrono = std::chrono;
  using Days = chrono::duration<double, chrono::days::period>;
  const auto& [date, time, offset] = moment;
  const chrono::sys_days day = chrono::year{date.year} / date.month / date.day;
  const auto time_of_day = chrono::hours{time.hour} +
                           chrono::minutes{time.minute - (offset ? offset->minutes : 0)} +
                           chrono::seconds{time.second} + chrono::nanoseconds{time.nanosecond};
  return Days(day.time_since_epoch()).count() + Days(time_of_day).count();
}

template <>
struct Syntax<std::vector<Window>> {
  static std::optional<double> read_time(const toml::node& node) {
    if (const auto* date = node.as_date()) return days_since_epoch(toml::date_time{date->get()});
    if (const auto* moment = node.as_date_time()) return days_since_epoch(moment->get());
    return Syntax<double>::read(node);
  }
  static std::optional<Window> read_window(const toml::node& node) {
    const auto ends = read_array(node, read_time);
    if (!ends || ends->size() != 2) return std::nullopt;
    return Window{ends->front(), ends->back()};
  }
  static std::optional<std::vector<Window>> read(const toml::node& node) {
    return read_array(node, read_window);
  }
  static std::string expected() {
    return "a list of pairs of finite numbers or of dates without quotes, as in [[0, 9.5]] or "
           "[[2020-01-01, 2020-06-30]]";
  }
};

/// Sets `member` if `node` is a value that it takes, and else leaves it alone.
bool assign(const Member& member, const toml::node& node) {
  return std::visit(
      [&]<class T>(T* target) {
        auto value = Syntax<T>::read(node);
        if (!value) return false;
        *target = std::move(*value);
        return true;
      },
      member);
}

/// What `member` takes, in words: "a finite number".
std::string expectation(const Member& member) {
  return std::visit([]<class T>(T* /*target*/) { return Syntax<T>::expected(); }, member);
}

/// A value as a message shows it: on one line, and cut short if it is long.
std::string show(const toml::node& node) {
  if (node.is_table()) return "a table";
  if (node.is_array_of_tables()) return "a list of tables";
  std::stringstream printed;
  printed << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings |
                                            toml::format_flags::relaxed_float_precision);
  constexpr std::size_t enough = 60;
  std::string text;
  for (std::string word; printed >> word;) {
    if (text.size() > enough) return text + " ...";
    text += (text.empty() ? "" : " ") + word;
  }
  return text;
}

/// Sets members of an Options from one source: a deck, or one override.
class Reader {
 public:
  enum class Lines { named, unnamed };

  Reader(Options& options, std::string source, Lines lines)
      : keys_(keys_of(options)), source_(std::move(source)), lines_(lines) {}

  /// The member that a dotted name stands for; null for a table or an unknown name.
  [[nodiscard]] const Member* find(std::string_view name) const {
    const auto key = std::find_if(keys_.begin(), keys_.end(),
                                  [&](const Key& known) { return known.name == name; });
    return key == keys_.end() ? nullptr : &key->member;
  }

  /// Reads `node` as the key or the table called `name`.
  void read(const std::string& name, const toml::node& node) const {
    if (const std::string table = "model.parameters"; name.starts_with(table + '.')) {
      const auto parameter = Syntax<ParameterOptions>::read(node);
      if (!parameter)
        refuse("{}: {} must be {}.", where(node), name, Syntax<ParameterOptions>::expected());
      (*std::get<ParameterTable*>(*find(table)))[name.substr(table.size() + 1)] = *parameter;
      return;
    }
    if (const Member* member = find(name)) {
      if (!assign(*member, node))
        refuse("{}: {} is {}, but must be {}.", where(node), name, show(node),
               expectation(*member));
      if (!node.is_table()) return;
    } else if (!is_table(name)) {
      if (node.is_table())
        refuse("{}: there is no table {}. {}", where(node), name, suggest_table(name));
      refuse("{}: there is no key {}. {}", where(node), name, suggest_key(name));
    }
    if (!node.is_table()) {
      refuse("{}: {} is {}, but must be a table. Set the keys in it, such as {}.", where(node),
             name, show(node), first_key_in(name));
    }
    for (const auto& [key, value] : *node.as_table()) {
      read(fmt::format("{}.{}", name, key.str()), value);
    }
  }

  /// Gives every key in `table` its default.
  void reset(const std::string& table) const {
    Options defaults;
    for (const Key& key : keys_of(defaults)) {
      if (!key.name.starts_with(table + '.')) continue;
      std::visit([&]<class T>(T* value) { *std::get<T*>(*find(key.name)) = *value; }, key.member);
    }
  }

 private:
  [[nodiscard]] std::string_view first_key_in(const std::string& table) const {
    const auto is_inside = [&](const Key& key) { return key.name.starts_with(table + '.'); };
    return std::find_if(keys_.begin(), keys_.end(), is_inside)->name;
  }

  [[nodiscard]] std::string where(const toml::node& node) const {
    if (lines_ == Lines::unnamed) return source_;
    return fmt::format("{}, line {}", source_, node.source().begin.line);
  }

  std::vector<Key> keys_;
  std::string source_;
  Lines lines_;
};

/// A table whose only entry, "value", is `text`; or nothing, if `text` is not one TOML value.
std::optional<toml::table> parse_value(const std::string& text) {
  try {
    toml::table table = toml::parse("value = " + text);
    if (table.size() == 1) return table;
    return std::nullopt;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

bool holds_one_string(const Member& member) {
  return std::holds_alternative<std::string*>(member) ||
         std::holds_alternative<std::optional<std::string>*>(member) ||
         std::holds_alternative<std::optional<Column>*>(member) ||
         std::holds_alternative<std::optional<TimeColumns>*>(member);
}

void apply_override(Options& options, std::string_view setting) {
  const std::size_t equals = setting.find('=');
  const std::string name(trim(setting.substr(0, equals)));
  if (equals == std::string_view::npos || name.empty()) {
    refuse("--set {}: write key=value, as in train.steps=500.", setting);
  }
  const std::string text(trim(setting.substr(equals + 1)));
  const Reader reader(options, fmt::format("--set {}", setting), Reader::Lines::unnamed);
  const std::optional<toml::table> parsed = parse_value(text);
  const toml::value<std::string> word(text);
  const toml::node& value = parsed ? *parsed->get("value") : word;

  // A broken list must not pass for a list of one odd name.
  const bool bracketed = text.starts_with('[') || text.starts_with('{');
  const Member* member = reader.find(name);
  if (member != nullptr) {
    if (parsed && !value.is_table() && assign(*member, value)) return;
    const bool may_be_word = !value.is_string() || !parsed;
    if (may_be_word && (!bracketed || holds_one_string(*member)) && assign(*member, word)) return;
  }
  if (bracketed && !parsed) {
    refuse(
        "--set {}: the value is not TOML. Close its brackets, quote its strings, and shield it "
        R"(from the shell, as in --set 'model.drift={{kind="linear"}}'.)",
        setting);
  }
  if (value.is_table()) reader.reset(name);
  reader.read(name, value);
}

/// A path starts at the deck's folder, or at that of a leading $VARIABLE. If the variable is not
/// set, the path stays as it is: --data may yet replace it.
std::filesystem::path locate(const std::filesystem::path& path, const std::filesystem::path& deck) {
  if (!path.string().starts_with('$')) return deck.parent_path() / path;
  const std::filesystem::path variable = *path.begin();
  const char* value = std::getenv(variable.c_str() + 1);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? (value / path.lexically_relative(variable)).lexically_normal() : path;
}

Options read_deck(const std::filesystem::path& deck) {
  std::error_code error;
  if (std::filesystem::is_directory(deck, error)) {
    refuse("{} is a folder. Name a deck or a data file.", deck.string());
  }
  if (error) refuse("Cannot read the deck {}: {}. Check its name.", deck.string(), error.message());
  const std::ifstream file(deck, std::ios::binary);
  if (!file) refuse("Cannot open the deck {}. Check its permissions.", deck.string());
  std::ostringstream text;
  text << file.rdbuf();

  Options options = parse_deck(text.str(), deck.string());
  for (auto& path : options.data.path) path = locate(path, deck);
  for (auto& path : options.data.inputs.path) path = locate(path, deck);
  if (auto& path = options.model.drift.operators) path = locate(*path, deck);
  return options;
}

}  // namespace

Options parse_deck(std::string_view toml, const std::string& source_name) {
  toml::table root;
  try {
    root = toml::parse(toml);
  } catch (const toml::parse_error& error) {
    refuse(
        "{}, line {}, column {}: {}. A deck is TOML in UTF-8, with numbers like 0.5 and strings in "
        "quotes; single quotes keep a backslash.",
        source_name, error.source().begin.line, error.source().begin.column, error.description());
  }
  Options options;
  const Reader reader(options, source_name, Reader::Lines::named);
  for (const auto& [key, value] : root) reader.read(std::string(key.str()), value);
  return options;
}

void apply_overrides(Options& options, const std::vector<std::string>& overrides) {
  for (const std::string& setting : overrides) apply_override(options, setting);
}

Options read_options(const std::filesystem::path& deck_or_data,
                     const std::vector<std::string>& overrides) {
  Options options;
  if (lower_case(deck_or_data.filename().string()).ends_with(".toml")) {
    options = read_deck(deck_or_data);
  } else {
    options.data.path = {deck_or_data};
  }
  apply_overrides(options, overrides);
  return options;
}

}  // namespace hsde
