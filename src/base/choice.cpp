#include "base/choice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/fail.hpp"
#include "base/spelling.hpp"

namespace hsde {

void refuse_choice(std::string_view key, std::string_view name,
                   const std::vector<std::string>& names) {
  refuse(R"({} cannot be "{}". Did you mean "{}"? The choices are: {}.)", key, name,
         nearest(name, names), fmt::join(names, ", "));
}

}  // namespace hsde
