#pragma once

#include <string>

#include "hsde/options.hpp"

namespace hsde {

/// The end of an error message.
inline constexpr std::string_view infinite_value =
    "the value is infinite. Correct it, or write NaN if it is missing.";

/// NaN if `value` is one of `data.missing`.
[[nodiscard]] double unless_marked_missing(double value, const DataOptions& options);

/// `data.transform`: what is done to every value before it is modelled.
class Transform {
 public:
  explicit Transform(const std::string& name);

  /// Whether `cell` is in the domain. NaN, which marks a missing value, is; infinity is not.
  [[nodiscard]] bool accepts(double cell) const;
  /// Why a value was not accepted, and the remedy: the end of an error message.
  [[nodiscard]] std::string objection(double cell) const;

  [[nodiscard]] double apply(double cell) const;
  [[nodiscard]] double undo(double cell) const;

 private:
  enum class Kind { none, log, log1p };
  Kind kind_ = Kind::none;
};

}  // namespace hsde
