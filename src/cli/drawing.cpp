#include "cli/drawing.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/fail.hpp"
#include "io/atomic_file.hpp"

namespace hsde::cli {
namespace {

std::string shell_word(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return text + "'";
}

std::string python() {
  const char* const chosen = std::getenv("HSDE_PYTHON");  // NOLINT(concurrency-mt-unsafe)
  return chosen != nullptr && *chosen != '\0' ? chosen : HSDE_REPORT_PYTHON;
}

/// The build tree has the layout of an installation.
std::filesystem::path shared_folder() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return prefix / "share/hsde";
}

/// Returns all that the script printed. Its exit codes are hsde's own.
std::string run_script(const std::vector<std::string>& arguments) {
  std::string line = fmt::format(
      R"(PYTHONSAFEPATH=1 PYTHONPATH={}"${{PYTHONPATH:+:$PYTHONPATH}}" {} -B -m drawing)",
      shell_word(shared_folder()), shell_word(python()));
  for (const std::string& argument : arguments) line += ' ' + shell_word(argument);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> child(
      popen((line + " </dev/null 2>&1").c_str(), "r"), pclose);
  if (!child) fail(Failure::io, "Cannot start {}. Free some memory or processes.", python());
  std::string output;
  std::array<char, 4096> part{};
  while (const std::size_t size = std::fread(part.data(), 1, part.size(), child.get())) {
    output.append(part.data(), size);
  }
  const int status = pclose(child.release());
  if (status == 0) return output;

  if (output.ends_with('\n')) output.pop_back();
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == 126 || code == 127) {
    refuse(
        "The report needs Python, and {} cannot be run. Set HSDE_PYTHON to a Python 3.11 or later "
        "with matplotlib, jinja2 and h5py.",
        python());
  }
  if (code == static_cast<int>(Failure::input)) refuse("{}", output);
  fail(Failure::io, "Cannot draw the report: {}", output.empty() ? "Python was killed." : output);
}

}  // namespace

void check_drawing() {
  if (!file_exists(shared_folder() / "drawing/__main__.py")) {
    refuse("The report needs {}. Keep share/ beside the program's bin/, as `cmake --install` does.",
           shared_folder().string());
  }
  run_script({});
}

std::string draw_report(const std::filesystem::path& results, const std::filesystem::path& numbers,
                        const std::filesystem::path& out) {
  return run_script({results, numbers, out});
}

}  // namespace hsde::cli
