#include "readers/table/labels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_map>

#include "base/spelling.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/census.hpp"

namespace hsde {
namespace {

/// NumPy and MATLAB save the id 7 as 7.0 or 7.000e+00.
std::string plain_id(std::string_view cell, char decimal_mark) {
  const auto number =
      cell.find(decimal_mark) != cell.npos ? parse_whole_number(cell, decimal_mark) : std::nullopt;
  return number ? std::to_string(*number) : std::string(cell);
}

bool holds_numbers(const Table& table, Index column) {
  Census census;
  for (Index row = 0; row < table.rows() && census.words == 0; ++row) {
    census.add(table.cell(row, column), table.decimal_mark());
  }
  return census.numbers > 0 && census.words == 0;
}

std::string name_of(const Column& label) {
  const int* number = std::get_if<int>(&label);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(label);
}

void sort_if_numbers(ColumnLabels& labels) {
  std::vector<double> numbers;
  for (const std::string& name : labels.names) {
    const auto number = parse_number(name, '.');
    if (!number) return;
    numbers.push_back(*number);
  }
  std::vector<Index> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index label) { return numbers[label]; });
  std::vector<Index> place(order.size());
  std::vector<std::string> names;
  for (const Index label : order) {
    place[label] = std::ssize(names);
    names.push_back(labels.names[label]);
  }
  labels.names = std::move(names);
  for (auto& of_row : labels.of_row) {
    for (Index& label : of_row) label = label == ColumnLabels::none ? label : place[label];
  }
}

/// The ids from 3 to 7, if `text` is "3:7".
std::optional<Range> id_range(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == text.npos) return {};
  const auto first = parse_whole_number(trim(text.substr(0, colon)), '.');
  const auto last = parse_whole_number(trim(text.substr(colon + 1)), '.');
  if (!first || !last || *last < *first) return {};
  return Range{*first, *last + 1};
}

std::vector<std::string> expand(const std::vector<Column>& channels, const ColumnLabels& labels) {
  std::vector<std::string> names;
  for (const Column& channel : channels) {
    const std::string name = name_of(channel);
    if (const auto ids = id_range(name); ids && !labels.find(name)) {
      check_label_count(std::ssize(names) + ids->size(), "data.channels");
      for (Index id = ids->begin; id < ids->end; ++id) names.push_back(std::to_string(id));
    } else {
      for (const Column& one : expand_ranges({name}, labels.names)) names.push_back(name_of(one));
    }
  }
  return names;
}

}  // namespace

std::optional<Index> ColumnLabels::find(const Column& label) const {
  return place_of(name_of(label), names);
}

ColumnLabels read_labels(const std::vector<Source>& sources) {
  ColumnLabels labels;
  std::unordered_map<std::string, Index> index_of;
  for (const Source& source : sources) {
    const Table& table = source.table;
    const std::optional<Index> column = source.keys.columns.variable;
    const bool numbered = column && holds_numbers(table, *column);  // among words, "NA" is a name
    auto& of_row = labels.of_row.emplace_back(table.rows(), ColumnLabels::none);
    for (Index row = 0; row < table.rows(); ++row) {
      const std::string_view cell = column ? table.cell(row, *column) : "events";
      if (cell.empty() || (is_missing(cell) && (numbered || std::isnan(source.time(row)))))
        continue;
      const auto [entry, is_new] =
          index_of.try_emplace(plain_id(cell, table.decimal_mark()), index_of.size());
      if (is_new) labels.names.push_back(entry->first);
      if (is_new && column) check_label_count(std::ssize(labels.names), table.where(row, *column));
      of_row[row] = entry->second;
    }
  }
  sort_if_numbers(labels);
  return labels;
}

std::vector<Index> choose_labels(ColumnLabels& labels, const std::vector<Column>& channels,
                                 Unseen unseen, std::string_view file, std::string_view noun,
                                 const Notify& notify) {
  std::unordered_map<std::string, Index> index_of;
  for (const std::string& name : labels.names) index_of.emplace(name, index_of.size());
  std::vector<Index> chosen;
  std::vector<std::string> added;
  for (const std::string& name : expand(channels, labels)) {
    std::optional<Index> place;
    if (index_of.contains(name)) {
      place = index_of[name];
    } else if (!parse_number(name, '.')) {
      place = labels.find(name);
    }
    if (!place) {
      place = index_of[name] = std::ssize(labels.names) + std::ssize(added);
      added.push_back(name);
    }
    chosen.push_back(*place);
  }
  if (!added.empty() && (unseen == Unseen::refuse || added.size() == chosen.size())) {
    refuse(R"({} has no {} {} for data.channels. Did you mean "{}"?)", file, noun,
           excerpt(added[0]), nearest(added[0], labels.names));
  }
  labels.names.insert(labels.names.end(), added.begin(), added.end());
  std::set<Index> seen;
  for (const Index label : chosen) {
    if (seen.insert(label).second) continue;
    refuse("{}: data.channels has {} twice. Name it once.", file, excerpt(labels.names[label]));
  }
  if (!added.empty()) {
    notify(fmt::format("{}: no row has the {}(s) {} of data.channels.", file, noun,
                       list_briefly(std::move(added))));
  }
  return chosen;
}

}  // namespace hsde
