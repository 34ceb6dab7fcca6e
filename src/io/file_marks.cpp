#include "io/file_marks.hpp"

#include <fstream>
#include <map>

#include "io/hdf5_handle.hpp"
#include "io/json_output.hpp"

namespace hsde {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Marks {
  std::string_view start;             // of any file but an HDF5 one
  std::string companion;              // lies beside it; for results.h5, a checkpoint will do
  std::vector<const char*> contents;  // of an HDF5 file: a dataset with a checksum, then others
};

const std::map<std::string, Marks>& marks_by_name() {
  constexpr auto picture = "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x05\x14"sv;  // 1300 pixels wide
  constexpr auto run = "results.h5", report = "numbers/contents.json";
  static const std::map<std::string, Marks> marks{
      {"results.h5", {{}, {}, {"deck", "internal", "posterior"}}},
      {"checkpoint.h5", {{}, {}, {"deck", "internal", "training"}}},
      {"checkpoint.previous.h5", {{}, {}, {"deck", "internal", "training"}}},
      {"forecast.h5", {{}, {}, {"signal_mean", "q50"}}},
      {"samples.h5", {{}, {}, {"signal", "latent"}}},
      {"flow.h5", {{}, {}, {"drift", "visited"}}},
      {"residuals.h5", {{}, {}, {"level", "trial"}}},
      {"basis.h5", {{}, {}, {"modes", "singular_values"}}},
      {"fields.h5", {{}, {}, {"mean", "sd"}}},
      {"truth.h5", {{}, {}, {"values", "trial"}}},
      {"data.h5", {{}, "truth.h5", {"values", "trial"}}},
      {"data.csv", {"trial,time,", {}, {}}},
      {"coefficients.csv", {"time,a1", {}, {}}},
      {"summary.json", {"{\n  \"status\": \"", run, {}}},
      {"posterior.csv", {"trial,time,channel,mean,sd\n", run, {}}},
      {"latent.csv", {"trial,time,state,mean,sd\n", run, {}}},
      {"history.csv", {"step,seconds,loss\n", run, {}}},
      {"equations.txt", {"Equations, with the 95% interval of each coefficient:\n", run, {}}},
      {"equations.csv", {"state,term,coefficient,low,high,status\n", run, {}}},
      {"parameters.csv", {"name,trial,estimate,low,high\n", run, {}}},
      {"forecast.csv", {"trial,time,channel,mean,q05,q50,q95\n", "forecast.h5", {}}},
      {"fields.xdmf", {"<?xml version=\"1.0\"?>\n<Xdmf Version=\"2.0\">\n", "fields.h5", {}}},
      {"scores.json", {"{\n  \"source\": \"", {}, {}}},
      {"analysis.json", {"{\n  \"channels\": [\n", {}, {}}},
      {"contents.json", {"{\n  \"trials\": [\n", {}, {}}},
      {"report.html", {"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n", report, {}}},
      {"series.png", {picture, report, {}}},
      {"channels.png", {picture, report, {}}},
      {"parts.png", {picture, report, {}}},
      {"flow.png", {picture, report, {}}},
      {"dynamics.png", {picture, report, {}}},
      {"skill.png", {picture, report, {}}},
      {"autocorrelation.png", {picture, report, {}}},
      {"spectrum.png", {picture, report, {}}},
      {"residuals.png", {picture, report, {}}},
      {"training.png", {picture, report, {}}}};
  return marks;
}

std::string head_of(const fs::path& file, std::size_t most) {
  std::string head(most, '\0');
  head.resize(std::ifstream(file).read(head.data(), std::ssize(head)).gcount());
  return head;
}

/// Positive if the HDF5 file has hsde's `contents`, zero if not, and negative if it is damaged.
htri_t find_contents(const fs::path& path, const std::vector<const char*>& contents) {
  const QuietHdf5 quiet;
  const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_without_locks()));
  for (const char* name : contents) {
    if (const htri_t found = H5Lexists(file, name, H5P_DEFAULT); found <= 0) return found;
  }
  return H5Aexists_by_name(file, contents[0], checksum_attribute, H5P_DEFAULT);
}

}  // namespace

bool is_run_store(const fs::path& file) {
  const fs::path name = file.filename();
  return name == "results.h5" || name == "checkpoint.h5" || name == "checkpoint.previous.h5";
}

bool has_marks(const fs::path& file) {
  const auto found = marks_by_name().find(file.filename());
  if (found == marks_by_name().end()) return true;  // hsde writes nothing certain there
  const auto& [start, companion, contents] = found->second;
  return contents.empty() ? head_of(file, start.size()) == start
                          : find_contents(file, contents) > 0;
}

bool is_wreck(const fs::path& file) {
  if (!is_run_store(file) && file.filename() != "summary.json") return false;
  const Marks& marks = marks_by_name().at(file.filename());
  // It may be cut short, zeroed or have a wrong byte, but must not start as something else.
  const std::string_view start = is_run_store(file) ? "\x89HDF\r\n\x1a\n" : marks.start;
  const std::string head = head_of(file, start.size());
  std::size_t wrong = 0;
  for (std::size_t n = 0; n < head.size(); ++n) wrong += head[n] != start[n] && head[n] != '\0';
  if (wrong > head.size() / start.size()) return false;
  if (is_run_store(file)) return find_contents(file, marks.contents) < 0;
  return !Json::accept(std::ifstream(file));
}

std::vector<std::string> recognise_files(const fs::path& folder) {
  std::error_code error;
  const auto is_file = [&](const std::string& name) {
    return fs::is_regular_file(fs::symlink_status(folder / name, error));
  };
  const auto is_marked = [&](const std::string& name) {
    return is_file(name) && has_marks(folder / name);
  };
  const bool holds_run = is_marked("results.h5") || is_marked("checkpoint.h5") ||
                         is_marked("checkpoint.previous.h5") ||
                         (is_marked("history.csv") && is_marked("latent.csv"));
  std::vector<std::string> names;
  for (const auto& [name, marks] : marks_by_name()) {
    // Users keep data of their own under these two names, so only a ledger can vouch for them.
    if (name == "data.csv" || name == "coefficients.csv") continue;
    const bool accompanied = is_run_store(marks.companion)
                                 ? holds_run
                                 : marks.companion.empty() || is_marked(marks.companion);
    if ((accompanied && is_marked(name)) || (holds_run && is_file(name) && is_wreck(folder / name)))
      names.push_back(name);
  }
  return names;
}

}  // namespace hsde
