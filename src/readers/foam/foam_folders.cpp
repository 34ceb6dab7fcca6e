#include "readers/foam/foam_folders.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "base/spelling.hpp"
#include "readers/foam/foam_file.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

FoamHeader header_of(const fs::path& file) {
  constexpr std::uintmax_t longest_header = 1 << 20;
  return FoamHeader(read_bytes(file, longest_header));
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool is_pattern(const fs::path& path) {
  return path.parent_path().filename() == "*";
}

/// Without dots and a closing slash, so that it has a name and a parent.
fs::path full_path(const fs::path& path) {
  const fs::path full = fs::absolute(path.empty() ? "." : path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

/// The time that the run which wrote `file` started from, if its folder is named by one.
std::optional<double> start_of(const fs::path& file) {
  return parse_number(full_path(file).parent_path().filename().string(), '.');
}

/// A second run from the time 3.84 writes force_3.84.dat beside force.dat.
std::string field_of(const fs::path& file) {
  if (file.extension() != ".dat") return file.filename().string();
  std::string stem = file.stem().string();
  const std::size_t mark = stem.rfind('_');
  const auto start = start_of(file);
  if (start && mark != stem.npos && parse_number(stem.substr(mark + 1), '.') >= start) {
    stem.resize(mark);
  }
  return stem;
}

Paths entries_of(const fs::path& folder) {
  Paths entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    entries.push_back(folder / entry->path().filename());
  }
  if (error) refuse("Cannot list {}: {}. Check data.path.", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

/// What the START folders of `folder` hold; or what it holds, if it is one itself.
Paths files_below(const fs::path& folder) {
  Paths files;
  for (const fs::path& entry : entries_of(folder)) {
    for (const fs::path& file :
         is_folder(entry) && start_of(entry / "file") ? entries_of(entry) : Paths{entry}) {
      const bool stray = file.filename().string().starts_with('.') || is_folder(file);
      if (!stray && start_of(file)) files.push_back(file);
    }
  }
  return files;
}

Paths files_named_by(const fs::path& path, const Notify& notify) {
  if (!is_pattern(path) && !is_folder(path)) return {path};
  Paths files = files_below(is_pattern(path) ? path.parent_path().parent_path() : path);
  std::erase_if(files, [&](const fs::path& file) {
    if (is_pattern(path)) return field_of(file) != field_of(path);
    const bool of_bins = lower_case(file.filename().string()).find("bin") != std::string::npos &&
                         file.extension() == ".dat";
    if (!of_bins && header_of(file).plausible) return false;
    notify(fmt::format("Left out {}, which holds neither probes nor total forces.", file.string()));
    return true;
  });
  if (files.empty()) {
    refuse(
        "{} {} no OpenFOAM output in folders named by a time. Name a data file, or a folder "
        "such as postProcessing/forces.",
        path.string(), is_pattern(path) ? "matches" : "is a folder with");
  }
  return files;
}

/// Naming one run of several is more often an oversight than a wish.
void mention_other_runs(const fs::path& file, const Notify& notify) {
  const fs::path name = full_path(file).parent_path().parent_path();
  Index runs = 0;
  std::error_code error;
  for (fs::directory_iterator entry(name, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path other = entry->path() / file.filename();
    std::error_code ignored;
    runs += start_of(other) && fs::exists(other, ignored) ? 1 : 0;
  }
  if (runs < 2) return;
  notify(fmt::format("{} is one of {} runs. To merge them, set data.path to {}.", file.string(),
                     runs, name.string()));
}

}  // namespace

bool is_foam_output(const fs::path& path) {
  return is_pattern(path) || is_folder(path) || header_of(path).certain;
}

std::vector<FoamOutput> find_foam_output(const Paths& paths, const Notify& notify) {
  std::vector<FoamOutput> outputs;
  std::map<fs::path, std::size_t> place_of;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    for (const fs::path& file : files_named_by(path, notify)) {
      const fs::path full = full_path(file);
      if (!seen.insert(full).second) continue;
      const fs::path name = start_of(file) ? full.parent_path().parent_path() : full;
      const auto [place, is_new] = place_of.try_emplace(name, outputs.size());
      if (is_new) outputs.push_back({name, {}});
      outputs[place->second].fields[field_of(file)].push_back(file);
    }
  }
  const auto order = [](const fs::path& file) {
    return std::tuple(start_of(file), file.filename().string().size(), file.filename());
  };
  for (FoamOutput& output : outputs) {
    for (auto& [field, runs] : output.fields) std::ranges::sort(runs, {}, order);
  }
  if (seen.size() == 1 && start_of(*seen.begin()) && !is_folder(paths[0]) &&
      !is_pattern(paths[0])) {
    mention_other_runs(paths[0], notify);
  }
  return outputs;
}

}  // namespace hsde
