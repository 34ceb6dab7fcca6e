#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/index.hpp"

namespace hsde {

/// What the comments at the top of an OpenFOAM file say of its columns.
struct FoamHeader {
  /// Takes the comments that open `text`.
  explicit FoamHeader(std::string_view text);

  /// A name for each number after the time. `sizes` has the numbers in each scalar, vector or
  /// tensor of a row, and `field` is the name of the file.
  [[nodiscard]] std::vector<std::string> column_names(const std::vector<Index>& sizes,
                                                      const std::string& field) const;

  /// It could be a function object's: it ends in "Time ...", or lists probes.
  bool plausible = false;
  /// It could be nothing else: it is that of probes or forces, or has vectors below it.
  bool certain = false;
  std::string title;                // the first comment
  std::string legend;               // what follows "Time"
  std::vector<std::string> probes;  // such as "0 (0.5 0 0)"
};

/// The runs of characters between `separators`.
[[nodiscard]] std::vector<std::string_view> split_words(std::string_view text,
                                                        std::string_view separators = " \t");

}  // namespace hsde
