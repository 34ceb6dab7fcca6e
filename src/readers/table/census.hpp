#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "base/spelling.hpp"
#include "hsde/options.hpp"
#include "readers/table/key_columns.hpp"
#include "readers/table/table.hpp"

// Which columns are worth reading when the user names none.

namespace hsde {

/// What the cells of a column are, not counting the missing.
struct Census {
  void add(double value);
  void add(std::string_view cell, char decimal_mark);
  void add(const Census& other);

  [[nodiscard]] bool is_empty() const { return numbers + words == 0; }
  [[nodiscard]] bool is_text() const { return words > numbers; }
  /// A column with a bad cell is not constant: it is read, so that the cell is refused by name.
  [[nodiscard]] bool is_constant() const { return least == greatest && words == 0 && !flawed; }

  Index numbers = 0;
  Index words = 0;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();
  bool flawed = false;  // some number is infinite or badly written
};

/// Of each column; empty for those that are `taken`.
[[nodiscard]] std::vector<Census> take_census(const Table& table, const KeyColumns& taken);

/// The columns that hold words.
[[nodiscard]] std::vector<Index> text_columns(const std::vector<Census>& census);

struct ChannelCandidate {
  std::string name;
  Census census{};
  std::string_view objection{};  // why to leave it out even if its numbers vary
};

enum class Constants { leave_out, keep };

struct Sifted {
  std::vector<Index> kept;  // of the candidates
  std::string left_out;     // the first few of the others, each with the reason
};

/// Keeps the candidates that hold numbers.
[[nodiscard]] Sifted sift(const std::vector<ChannelCandidate>& pool, Constants constants);

/// The names of the candidates whose numbers vary. Tells of the others, and refuses if none does.
[[nodiscard]] std::vector<Column> default_channels(const std::vector<ChannelCandidate>& pool,
                                                   const std::string& file, const Notify& notify);

}  // namespace hsde
