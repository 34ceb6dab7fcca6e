#include "readers/foam/foam_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

using Names = std::vector<std::string>;

/// Gives each number of a vector, a symmetric tensor or a tensor its suffix.
Names with_components(const Names& items, const std::vector<Index>& sizes) {
  constexpr std::array vector = {"x", "y", "z"};
  constexpr std::array symmetric = {"xx", "xy", "xz", "yy", "yz", "zz"};
  Names names;
  for (std::size_t i = 0; i < items.size(); ++i) {
    for (Index k = 0; k < sizes[i]; ++k) {
      const std::string suffix = sizes[i] == 3   ? vector.at(k)
                                 : sizes[i] == 6 ? symmetric.at(k)
                                 : sizes[i] == 9 ? std::string(vector.at(k / 3)) + vector.at(k % 3)
                                                 : std::to_string(k);
      names.push_back(sizes[i] == 1 ? items[i] : items[i] + "_" + suffix);
    }
  }
  return names;
}

/// "forces(pressure viscous)" makes force_pressure and force_viscous, and "(a b)" makes a and b.
Names expand_groups(std::string_view legend) {
  Names names;
  for (const std::string_view group : split_words(legend, ")")) {
    const std::size_t open = std::min(group.find('('), group.size());
    std::string prefix(trim(group.substr(0, open)));
    if (prefix.ends_with('s')) prefix.pop_back();
    if (!prefix.empty()) prefix += '_';
    for (const std::string_view part : split_words(group.substr(open), "(, \t")) {
      names.push_back(prefix + std::string(part));
    }
  }
  return names;
}

/// force.dat and moment.dat both call their columns total_x, pressure_x, ...
Names with_quantity(Names names, const std::string& title) {
  const std::string quantity = lower_case(title);
  if (quantity != "force" && quantity != "moment") return names;
  for (std::string& name : names) name = fmt::format("{}_{}", quantity, name);
  return names;
}

bool are_distinct(const Names& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

}  // namespace

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(separators); at != text.npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return words;
}

FoamHeader::FoamHeader(std::string_view text) {
  std::string_view last;
  std::string_view row;
  while (!text.empty() && row.empty()) {
    const std::string_view line = trim(take_line(text));
    if (!line.starts_with('#')) {
      row = line;
    } else if (line.size() > 1) {
      last = trim(line.substr(1));
      if (title.empty()) title = last;
      if (last.starts_with("Probe ") && last.find('(') != last.npos) {
        probes.emplace_back(trim(last.substr(5, last.find(')') - 4)));
      }
    }
  }
  const std::vector<std::string_view> words = split_words(last);
  const bool has_time = !words.empty() && lower_case(words[0]) == "time";
  if (has_time) legend = trim(last.substr(words[0].size()));
  plausible = (has_time || !probes.empty()) && row.find_first_of(",;") == row.npos;

  const bool of_forces = legend.find("total_x") != legend.npos ||
                         (title.starts_with("Force ") && title.ends_with(" coefficients"));
  const bool old_probes = title.starts_with("x ") && legend.empty();  // rows of x, y and z
  certain = plausible && (of_forces || !probes.empty() || old_probes || row.ends_with(')'));
}

Names FoamHeader::column_names(const std::vector<Index>& sizes, const std::string& field) const {
  const auto numbers = static_cast<std::size_t>(std::reduce(sizes.begin(), sizes.end()));
  if (probes.empty()) {
    const std::vector<std::string_view> words = split_words(legend);
    // Groups come second, since "Cl(f)" is a name; but first if they name the numbers of vectors.
    const Names plain(words.begin(), words.end());
    const Names grouped = expand_groups(legend);
    const bool flat = numbers == sizes.size() && !legend.starts_with('(');
    for (const Names& names : {flat ? plain : grouped, grouped, plain}) {
      if (!are_distinct(names)) continue;
      if (names.size() == numbers) return with_quantity(names, title);
      if (names.size() == sizes.size()) return with_quantity(with_components(names, sizes), title);
    }
  }
  Names items;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::string number = probes.size() == sizes.size()
                                   ? probes[i].substr(0, probes[i].find_first_of(" ("))
                                   : std::to_string(i);
    items.push_back(fmt::format("{}_{}", field, number));
  }
  return with_components(items, sizes);
}

}  // namespace hsde
