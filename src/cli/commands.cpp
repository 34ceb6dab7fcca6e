#include "cli/commands.hpp"

#include <cmath>

#include <algorithm>
#include "cli/drawing.hpp"
#include "data/dates.hpp"
#include "simulate/synthetic/synthetic.hpp"
#include "store/predictions.hpp"

namespace hsde::cli {
namespace {

constexpr int exit_stopped = 75;  // EX_TEMPFAIL

/// The folder of a command that reads `run`, which may name results.h5 itself.
Path out_or(const Path& out, const Path& run, std::string_view command) {
  if (!out.empty()) return out;
  return (run.extension() == ".h5" ? run.parent_path() : run) / command;
}

class Commands {
 public:
  Commands(const Communicator& comm, Console& console) : comm_(&comm), console_(&console) {}

  int operator()(const Print& print) const {
    console_->print(print.text);
    return 0;
  }

  int operator()(const FitCommand& command) const {
    JobFlags job = command.job;
    const Path& input = command.input;  // a folder of OpenFOAM output may end in a slash
    if (job.out.empty())
      job.out = (input.has_filename() ? input : input.parent_path()).stem() += ".run";
    return conclude(
        fit(comm_->get(), options_of(command.input, command.overrides), run_options(job)), job.out);
  }

  int operator()(const CheckCommand& command) const {
    check(comm_->get(), options_of(command.input, command.overrides), run_options({}).callbacks);
    return 0;
  }

  int operator()(const InferCommand& command) const {
    JobFlags job = command.job;
    job.out = out_or(job.out, command.run, "infer");
    return conclude(infer(comm_->get(), model_of(command), command.overrides, run_options(job)),
                    job.out);
  }

  int operator()(const SampleCommand& command) const {
    const Output out = output_of(command, "sample");
    sample(comm_->get(), model_of(command), command.options, command.overrides, out);
    return wrote(out.folder / "samples.h5");
  }

  int operator()(const ForecastCommand& command) const {
    const Output out = output_of(command, "forecast");
    const Forecast mine =
        forecast(comm_->get(), model_of(command), command.options, command.overrides, out);
    const double first = -comm_->max(mine.time.empty() ? -HUGE_VAL : -std::ranges::min(mine.time));
    const double last = comm_->max(mine.time.empty() ? -HUGE_VAL : std::ranges::max(mine.time));
    console_->print(fmt::format("The forecast has {} time(s), from {} to {}.",
                                comm_->sum(std::ssize(mine.time)), format_time(first, mine.dated),
                                format_time(last, mine.dated)));
    return wrote(out.folder);
  }

  int operator()(const EvaluateCommand& command) const {
    const Output out = output_of(command, "evaluate");
    console_->print(describe(
        evaluate(comm_->get(), model_of(command), command.options, command.overrides, out)));
    return wrote(out.folder / "scores.json");
  }

  int operator()(const AnalyzeCommand& command) const {
    const Output out = output_of(command, "analyze");
    console_->print(describe(analyze(comm_->get(), model_of(command), command.options, out)));
    return wrote(out.folder / "analysis.json");
  }

  int operator()(const ReportCommand& command) const {
    const FittedModel model = model_of(command);
    comm_->on_root(check_drawing);
    const Path out = out_or(command.out, command.run, "report");
    report(comm_->get(), model, command.options, out,
           [&](const Path& results, const Path& numbers) {
             console_->print(draw_report(results, numbers, out));
           });
    console_->print(fmt::format("The report is {}", (out / "report.html").string()));
    return 0;
  }

  int operator()(const PodCommand& command) const {
    const Path out = command.out.empty() ? command.snapshots.stem() += ".pod" : command.out;
    console_->print(pod(*comm_, command.snapshots, command.options, out, console_->notifier()));
    return wrote(out);
  }

  int operator()(const DecodeCommand& command) const {
    Path out = command.out.empty() ? command.coefficients.parent_path() : command.out;
    if (out.empty()) out = ".";
    decode(*comm_, command.coefficients, command.options, out, console_->notifier());
    return wrote(out / "fields.h5");
  }

  int operator()(const SimulateCommand& command) const {
    const Path out = command.out.empty() ? Path(command.options.system) : command.out;
    return wrote(
        write_data_files(*comm_, SyntheticData(command.options), out, command.format == "h5"));
  }

 private:
  [[nodiscard]] FittedModel model_of(const auto& command) const {
    return load(comm_->get(), command.run);
  }

  [[nodiscard]] Output output_of(const auto& command, std::string_view name) const {
    return {out_or(command.out, command.run, name), false, console_->notifier()};
  }

  [[nodiscard]] Options options_of(const Path& input, const Overrides& overrides) const {
    Options options;
    comm_->together([&] { options = read_options(input, overrides.settings); });
    if (!overrides.files.empty()) options.data.path = overrides.files;
    return options;
  }

  [[nodiscard]] RunOptions run_options(const JobFlags& job) const {
    if (job.max_time && !(*job.max_time > 0)) {
      refuse("--max-time is {}. Give a positive number of seconds.", *job.max_time);
    }
    using Existing = RunOptions::Existing;
    Console* const console = console_;
    return {job.out,
            job.force    ? Existing::replace
            : job.resume ? Existing::resume
                         : Existing::refuse,
            job.max_time,
            {[=](const std::string& plan) { console->print(plan + '\n'); }, console->notifier(),
             [=](const Progress& progress) { console->progress(progress); }, stop_was_signalled}};
  }

  [[nodiscard]] int conclude(const Fit& fit, const Path& out) const {
    console_->summary(fit.summary);
    if (!fit.equations.empty()) console_->print(fit.equations);
    if (fit.summary.finished) return wrote(out);
    console_->print(
        fmt::format("The checkpoint is in {}. To go on, run again with --resume.", out.string()));
    return exit_stopped;
  }

  [[nodiscard]] int wrote(const Path& path) const {
    console_->print(fmt::format("The results are in {}", path.string()));
    return 0;
  }

  const Communicator* comm_;
  Console* console_;
};

}  // namespace

int execute(const Command& command, const Communicator& comm, Console& console) {
  return std::visit(Commands(comm, console), command);
}

}  // namespace hsde::cli
