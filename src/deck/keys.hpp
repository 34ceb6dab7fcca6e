#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hsde/options.hpp"

namespace hsde {

using Window = decltype(DataOptions::windows)::value_type;
using TrialChoice = decltype(DataOptions::holdout_trials);
using ParameterTable = decltype(ModelOptions::parameters);
using Scale = decltype(DiffusionOptions::scale);

/// Points to a member of an Options.
using Member =
    std::variant<int*, std::int64_t*, double*, std::string*, std::optional<bool>*,
                 std::optional<int>*, std::optional<std::int64_t>*, std::optional<double>*,
                 std::optional<std::string>*, std::optional<std::filesystem::path>*,
                 std::optional<Column>*, std::optional<Numbers>*, std::vector<int>*, Numbers*,
                 NumberRows*, std::vector<std::string>*, std::vector<std::filesystem::path>*,
                 std::vector<Column>*, std::vector<Window>*, TrialChoice*, Scale*,
                 std::optional<TimeColumns>*, MissingMarks*, ParameterTable*,
                 std::optional<std::vector<std::string>>*>;

struct Key {
  std::string_view name;  // dotted: "model.drift.kind"
  Member member;
};

/// Every key, bound to its member of `options`. Reading and writing know no other list.
[[nodiscard]] std::vector<Key> keys_of(Options& options);

/// "model.drift" of "model.drift.kind"; empty at the top level.
[[nodiscard]] std::string_view table_of(std::string_view name);

/// "kind" of "model.drift.kind".
[[nodiscard]] std::string_view leaf_of(std::string_view name);

[[nodiscard]] bool is_table(std::string_view name);

/// What an unknown name may have meant: the end of an error message.
[[nodiscard]] std::string suggest_key(std::string_view unknown);
[[nodiscard]] std::string suggest_table(std::string_view unknown);

}  // namespace hsde
