#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/atomic_file.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

using Json = nlohmann::ordered_json;

[[nodiscard]] inline std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// `json`, with the id of the model that it was made from.
[[nodiscard]] inline Json of_fit(Json json, const std::string& id) {
  json["fit"] = id;
  return json;
}

/// Writes the root's `json` atomically. Collective.
inline void write_json(const Communicator& comm, const std::filesystem::path& path,
                       const Json& json) {
  comm.on_root([&] { write_text_file(path, text_of(json)); });
}

}  // namespace hsde
