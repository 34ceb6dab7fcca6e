#include "cli/console.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace hsde::cli {
namespace {

/// Empty if it cannot be seen.
std::string output_of(pid_t process) {
  std::error_code error;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", process), error);
}

/// Zero if it cannot be seen.
pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  pid_t parent = 0;
  for (std::string word; status >> word && word != "PPid:";) {
  }
  status >> parent;
  return parent;
}

/// Open MPI gives each rank a terminal even when mpirun writes to a file, so there it is the
/// launcher's output that counts. Wrappers in between, such as `time`, share the rank's terminal.
bool writes_to_terminal() {
  if (isatty(STDOUT_FILENO) == 0) return false;
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return true;  // NOLINT(concurrency-mt-unsafe)
  pid_t launcher = getppid();
  while (launcher > 0 && output_of(launcher) == output_of(getpid())) launcher = parent_of(launcher);
  const std::string target = output_of(launcher);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

/// A log that cannot be written is no reason to lose a fit.
void write(std::FILE* stream, std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
  static_cast<void>(std::fflush(stream));
}

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string few_numbers(const Numbers& numbers) {
  if (numbers.size() <= 8) return fmt::format("{:.4g}", fmt::join(numbers, ", "));
  const auto [least, most] = std::minmax_element(numbers.begin(), numbers.end());
  return fmt::format("{:.4g} to {:.4g}", *least, *most);
}

}  // namespace

Console::Console(bool is_root) : is_root_(is_root), on_terminal_(is_root && writes_to_terminal()) {}

void Console::clear_bar() {
  if (std::exchange(bar_shown_, false)) write(stdout, "\r\033[K");
}

void Console::print(std::string_view text) {
  if (!is_root_) return;
  clear_bar();
  write(stdout, fmt::format("{}{}", text, text.ends_with('\n') ? "" : "\n"));
}

void Console::notice(std::string_view text) {
  if (!is_root_) return;
  clear_bar();
  write(stderr, fmt::format("hsde: notice: {}\n", text));
}

void Console::error(std::string_view text) {
  if (!is_root_) return;
  clear_bar();
  write(stderr, fmt::format("hsde: error: {}\n", text));
}

void Console::progress(const Progress& now) {
  if (now.stage != shown_.stage) {
    first_.reset();
    shown_ = {};
    loss_sum_ = loss_count_ = 0;
  }
  if (std::isfinite(now.loss)) {
    loss_sum_ += now.loss;
    loss_count_ += 1;
  }
  const double waited = now.seconds - shown_.seconds;
  const bool due = on_terminal_
                       ? waited >= 0.1
                       : waited >= 60 || 20 * now.step / now.steps > 20 * shown_.step / now.steps;
  if (first_ && !due && now.step < now.steps) return;
  if (!first_) first_ = now;

  const double pace = now.step > first_->step ? (now.seconds - first_->seconds) /
                                                    static_cast<double>(now.step - first_->step)
                                              : now.seconds / static_cast<double>(now.step);
  const std::string left = clock_time(pace * static_cast<double>(now.steps - now.step));
  const std::string figures =
      fmt::format("{}step {}/{}  loss {:.6g}  {}", now.stage.empty() ? "" : now.stage + ": ",
                  now.step, now.steps, loss_count_ > 0 ? loss_sum_ / loss_count_ : now.loss,
                  now.at_most ? "until it converges" : left + " left");
  shown_ = now;
  loss_sum_ = loss_count_ = 0;
  if (!on_terminal_) return print(figures);
  constexpr int width = 24;
  write(stdout, fmt::format("\r[{:.<{}}] {}\033[K", std::string(width * now.step / now.steps, '#'),
                            width, figures));
  bar_shown_ = true;
}

void Console::summary(const Summary& summary) {
  std::string text = fmt::format("\n{} after {} steps and {:.1f} s ({:.3g} ms a step).\n",
                                 !summary.finished           ? "Stopped"
                                 : summary.converged == true ? "Finished, converged"
                                                             : "Finished",
                                 summary.steps, summary.seconds, summary.ms_per_step);
  for (const bool held_out : {false, true}) {
    std::string rows;
    for (const Candidate& candidate : summary.candidates) {
      if (candidate.held_out != held_out) continue;
      rows +=
          fmt::format("  {:46} {:6} {:12.5g}\n", candidate.name, candidate.states, candidate.score);
    }
    if (rows.empty()) continue;
    text += fmt::format(
        "\n{:48} {:>6} {:>12}\n{}",
        held_out ? "Forecasts of held-out rows" : "The best linear models, by penalised -log p(y)",
        "states", held_out ? "CRPS" : "nats", rows);
    if (held_out) text += "  Lower is better. A larger model must lead by more than chance.\n";
  }
  if (!summary.model.empty()) text += fmt::format("\nmodel      {}\n", summary.model);
  text += fmt::format("nELBO      {:.3f} +- {:.2g} nats, or {:.3f} a trial\n", summary.nelbo,
                      summary.nelbo_se, summary.nelbo / static_cast<double>(summary.trials));
  if (!summary.noise.empty()) text += fmt::format("noise      {}\n", few_numbers(summary.noise));
  if (!summary.diffusion.empty())
    text += fmt::format("diffusion  {}  (of the states)\n", few_numbers(summary.diffusion));
  if (summary.skipped_steps > 0)
    text += fmt::format("skipped    {} steps\n", summary.skipped_steps);
  text += "\nphase      seconds  imbalance (slowest rank / mean)\n";
  for (const PhaseTime& phase : summary.timing) {
    text += fmt::format("{:9}{:9.3f}  {:.2f}\n", phase.name, phase.mean,
                        phase.mean > 0 ? phase.max / phase.mean : 1);
  }
  print(text + '\n');
}

}  // namespace hsde::cli
