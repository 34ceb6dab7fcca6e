#pragma once

#include <optional>

#include "hsde/error.hpp"

namespace hsde {

/// Runs `work`, and returns the Error that it throws, if any. One that the other ranks may not have
/// seen passes on.
template <class Work>
std::optional<Error> error_in(Work work) {
  try {
    work();
    return {};
  } catch (const RankError&) {
    throw;
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace hsde
