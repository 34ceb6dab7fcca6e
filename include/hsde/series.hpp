#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hsde/censored.hpp"

namespace hsde {

/// N rows of D channels, in any order of trial and time.
struct Series {
  std::vector<std::string> channels;   ///< [D] names
  std::vector<double> time;            ///< [N]
  std::vector<double> values;          ///< [N, D], row after row; NaN where missing; or `censored`
  std::vector<std::string> trials;     ///< the trials' ids; empty for one trial
  std::vector<std::int64_t> trial;     ///< [N] index into `trials`; empty for one trial
  bool dated = false;                  ///< `time` counts days since 1970-01-01
  std::vector<double> exposure{};      ///< [N] of counts; empty for the typical gap
  std::vector<std::string> inputs{};   ///< [U] names of known inputs
  std::vector<double> input_values{};  ///< [N, U]; NaN where a row does not give one
};

}  // namespace hsde
