#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <utility>

#include "hsde/error.hpp"

namespace hsde {

/// Receives a remark that the user should see, but that does not stop the work.
using Notify = std::function<void(const std::string&)>;

template <class... Args>
[[noreturn]] void fail(Failure failure, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(failure, fmt::format(format, std::forward<Args>(args)...));
}

/// Fails for bad usage, a bad deck or bad data.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail(Failure::input, format, std::forward<Args>(args)...);
}

}  // namespace hsde
