#include "cli/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "base/fail.hpp"
#include "base/spelling.hpp"
#include "store/versions.hpp"

namespace hsde::cli {
namespace {

void add_overrides(CLI::App& app, Overrides& overrides) {
  app.add_option("--data", overrides.files, "A data file; repeat it for one trial a file")
      ->type_name("DATA")
      ->allow_extra_args(false);
  app.add_option("--set", overrides.settings, "Sets a key of the deck; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_inputs(CLI::App& app, std::vector<Path>& inputs) {
  app.add_option("--inputs", inputs,
                 "Known inputs to follow from their first time on; may be repeated")
      ->type_name("DATA")
      ->allow_extra_args(false);
}

/// Of NAME=X,Y,...:Z. There are no numbers unless all are.
std::pair<std::string, Numbers> named_numbers(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {};
  Numbers numbers;
  for (const std::string& part : CLI::detail::split(text.substr(equals + 1), ':')) {
    for (const std::string& word : CLI::detail::split(part, ',')) {
      if (!CLI::detail::lexical_cast(word, numbers.emplace_back())) return {};
    }
  }
  return {text.substr(0, equals), numbers};
}

void add_probes(CLI::App& app, Overrides& overrides) {
  const auto take = [&overrides](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const auto [name, numbers] = named_numbers(text);
      const auto is_index = [](double x) { return x == std::floor(x) && std::abs(x) < 1e15; };
      if (numbers.size() < 2 || text.find(':', name.size()) == std::string::npos ||
          !std::all_of(numbers.begin(), numbers.end() - 1, is_index))
        refuse(R"(--probe is "{}". Give NAME=INDEX,INDEX,...:NOISE.)", text);
      overrides.probes.push_back({name, {numbers.begin(), numbers.end() - 1}, numbers.back()});
    }
  };
  auto* basis = app.add_option("--basis", overrides.basis, "The basis.h5 of the probes' field")
                    ->type_name("BASIS");
  app.add_option_function<std::vector<std::string>>(
         "--probe", take, "A column of --data that measures one cell of the field; may be repeated")
      ->type_name("NAME=INDEX,...:NOISE")
      ->allow_extra_args(false)
      ->needs(basis);
}

void add_out(CLI::App& app, Path& out, const std::string& by_default) {
  app.add_option("--out", out, "The folder to write (default: " + by_default + ")")
      ->type_name("DIR");
}

void add_job_flags(CLI::App& app, JobFlags& job, const std::string& default_out) {
  add_out(app, job.out, default_out);
  auto* force = app.add_flag("--force", job.force, "Start again, if the folder holds a run");
  app.add_flag("--resume", job.resume, "Go on from the folder's checkpoint, if it has one")
      ->excludes(force);
  app.add_option("--max-time", job.max_time, "Stop with a checkpoint, and exit 75, before this")
      ->type_name("SECONDS");
}

void add_seed(CLI::App& app, std::int64_t& seed, const std::string& drawn) {
  app.add_option("--seed", seed, "Another seed gives other " + drawn)->capture_default_str();
}

void add_draws(CLI::App& app, auto& options) {
  add_seed(app, options.seed, "draws");
  app.add_flag("--fixed-parameters", options.fixed_parameters,
               "Keep the parameters at their fitted values; by default, paths draw them");
}

void add_skip(CLI::App& app, ScoreParts& parts) {
  const auto skip = [&parts](const std::vector<std::string>& names) {
    const auto kept = [&](const char* name) { return std::ranges::count(names, name) == 0; };
    parts = {kept("nelbo"), kept("filter"), kept("forecast"), kept("spectra")};
  };
  app.add_option_function<std::vector<std::string>>("--skip", skip,
                                                    "Scores to leave out, with commas between")
      ->check(CLI::IsMember({"nelbo", "filter", "forecast", "spectra"}))
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_trials(CLI::App& app, std::vector<std::string>& ids, const std::string& help) {
  app.add_option("--trial", ids, help)->type_name("ID")->allow_extra_args(false);
}

void add_run(CLI::App& app, Path& run) {
  app.add_option("RUN", run, "The folder that fit wrote")->required()->type_name("");
}

void add_input(CLI::App& app, Path& input) {
  app.add_option("INPUT", input, "A deck (.toml), or a data file")->required()->type_name("");
}

void define(CLI::App& app, FitCommand& fit) {
  add_input(app, fit.input);
  add_overrides(app, fit.overrides);
  add_job_flags(app, fit.job, "the input's stem, and .run");
}

void define(CLI::App& app, CheckCommand& check) {
  add_input(app, check.input);
  add_overrides(app, check.overrides);
}

void define(CLI::App& app, InferCommand& infer) {
  add_run(app, infer.run);
  add_overrides(app, infer.overrides);
  app.get_option("--data")->required();
  add_probes(app, infer.overrides);
  add_job_flags(app, infer.job, "RUN/infer");
}

void define(CLI::App& app, SampleCommand& sample) {
  SampleOptions& options = sample.options;
  add_run(app, sample.run);
  app.add_option("--paths", options.paths, "How many paths")->capture_default_str();
  app.add_option("--duration", options.duration, "How long (default: as the longest trial)");
  app.add_option("--step", options.step, "The time between records (default: the typical gap)");
  auto* posterior =
      app.add_flag("--posterior", options.posterior, "Paths of one trial's posterior");
  app.add_option(
      "--trial", options.trial,
      "The id of that trial, or of the one whose inputs drive the paths (default: the first)");
  add_inputs(app, sample.overrides.input_files);
  app.get_option("--inputs")->excludes(posterior);
  app.add_option("--initial", options.initial, "The latent state to start from, as X1,X2,...")
      ->delimiter(',')
      ->excludes(posterior);
  add_draws(app, options);
  add_out(app, sample.out, "RUN/sample");
}

void define(CLI::App& app, ForecastCommand& forecast) {
  ForecastOptions& options = forecast.options;
  add_run(app, forecast.run);
  add_overrides(app, forecast.overrides);
  add_inputs(app, forecast.overrides.input_files);
  add_probes(app, forecast.overrides);
  app.add_option(
      "--horizon", options.horizon,
      "How far ahead, in the data's time; for dates, in days (default: ten typical gaps)");
  app.add_option("--step", options.step, "The time between records (default: the typical gap)");
  app.add_option("--from", options.from, "The origin (default: each trial's last fitted row)")
      ->type_name("TIME");
  add_trials(app, options.trials, "A trial to continue; may be repeated (default: all)");
  app.add_option("--paths", options.paths, "How many paths a trial")->capture_default_str();
  add_draws(app, options);
  add_out(app, forecast.out, "RUN/forecast");
}

void define(CLI::App& app, EvaluateCommand& evaluate) {
  EvaluateOptions& options = evaluate.options;
  add_run(app, evaluate.run);
  add_overrides(app, evaluate.overrides);
  app.add_option("--truth", options.truth, "Noise-free values, for the forecasts' squared error")
      ->type_name("DATA");
  app.add_option("--origins", options.origins,
                 "Rows to forecast from, counted from 0: as 10,20,30 or FIRST:LAST:EVERY")
      ->type_name("ROWS")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--leads", options.leads, "How many rows to forecast from each (default: 10)");
  app.add_option("--paths", options.paths, "How many paths an origin")->capture_default_str();
  app.add_option("--particles", options.particles, "In each of 8 filters (default: by the size)");
  add_skip(app, options.parts);
  add_draws(app, options);
  add_out(app, evaluate.out, "RUN/evaluate");
}

void define(CLI::App& app, AnalyzeCommand& analyze) {
  add_run(app, analyze.run);
  const auto vary = [&analyze](const std::string& text) {
    const auto [name, numbers] = named_numbers(text);
    if (numbers.size() != 2) refuse(R"(--vary is "{}". Give INPUT=FROM:TO.)", text);
    analyze.options.vary = {name, numbers[0], numbers[1]};
  };
  app.add_option_function<std::string>("--vary", vary, "Follow them along a known input")
      ->type_name("INPUT=FROM:TO");
  add_out(app, analyze.out, "RUN/analyze");
}

void define(CLI::App& app, ReportCommand& report) {
  add_run(app, report.run);
  add_trials(app, report.options.trials, "A trial to show; may be repeated (default: up to three)");
  app.add_option("--channel", report.options.channels,
                 "A channel to show; may be repeated (default: the first six)")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_skip(app, report.options.parts);
  add_out(app, report.out, "RUN/report");
}

void define(CLI::App& app, PodCommand& pod) {
  PodOptions& options = pod.options;
  app.add_option("SNAPSHOTS", pod.snapshots, "An HDF5, netCDF, MATLAB or .npy file of fields")
      ->required()
      ->type_name("");
  app.add_option("--variable", options.variable,
                 "Their array (default: snapshots, or the largest)");
  app.add_option("--modes", options.modes, "How many modes");
  app.add_option("--energy", options.energy, "Or the fraction of the energy that they must hold");
  app.add_option("--train", options.train, "The frames that make the modes, counted from 0")
      ->type_name("FIRST:LAST")
      ->delimiter(':')
      ->allow_extra_args(false);
  add_out(app, pod.out, "the input's stem, and .pod");
}

void define(CLI::App& app, DecodeCommand& decode) {
  DecodeOptions& options = decode.options;
  app.add_option("FILE", decode.coefficients, "A forecast.h5 or a samples.h5")
      ->required()
      ->type_name("");
  app.add_option("--basis", options.basis, "The basis.h5 that pod wrote")
      ->required()
      ->type_name("BASIS");
  app.add_option("--trial", options.trial, "The id of a forecast's trial (default: the first)");
  app.add_option("--path", options.path, "One of the samples, counted from 0 (default: all)");
  add_out(app, decode.out, "the folder of FILE");
}

void define(CLI::App& app, SimulateCommand& simulate) {
  SyntheticOptions& options = simulate.options;
  app.add_option("SYSTEM", options.system,
                 fmt::format("{}", fmt::join(SyntheticData::systems(), ", ")))
      ->required()
      ->type_name("");
  app.add_option("--trials", options.trials, "How many trials");
  app.add_option("--observations", options.observations, "How many rows in each");
  app.add_option("--duration", options.duration, "The length of a trial");
  app.add_option("--noise", options.noise, "The standard deviation of the observation noise");
  app.add_option("--dimension", options.dimension, "The number of states of lorenz96");
  app.add_option("--rotation", options.rotation, "The angular speed of ou_spiral");
  app.add_flag_callback(
      "--random-times", [&] { options.random_times = true; }, "Observe at random times");
  app.add_flag_callback(
      "--even-times", [&] { options.random_times = false; }, "Observe at even times");
  add_seed(app, options.seed, "data");
  app.add_option("--format", simulate.format, "Of the data file")
      ->check(CLI::IsMember({"csv", "h5"}))
      ->capture_default_str();
  add_out(app, simulate.out, "SYSTEM");
}

template <class Arguments>
void add_command(CLI::App& app, Command& chosen, const std::string& name,
                 const std::string& purpose, const std::string& example) {
  CLI::App& command = *app.add_subcommand(name, purpose)->footer("Example:\n  " + example);
  const auto arguments = std::make_shared<Arguments>();
  define(command, *arguments);
  command.callback([&chosen, arguments] { chosen = *arguments; });
}

std::string version_text() {
  std::string text;
  for (const auto& [name, version] : versions()) text += fmt::format("{} {}\n", name, version);
  return text;
}

}  // namespace

Command parse_arguments(std::vector<std::string> words) {
  Command chosen;
  CLI::App app("Learns a stochastic differential equation from noisy, irregular time series.",
               "hsde");
  app.footer("Run it alone, or under mpirun or srun. Options for PETSc follow a lone --.");
  app.set_version_flag("--version", version_text, "Print the versions of hsde and its libraries");
  app.require_subcommand(1);
  add_command<FitCommand>(app, chosen, "fit", "Learn a model from data",
                          "mpirun -n 2 hsde fit counts.csv --set data.transform=log");
  add_command<CheckCommand>(app, chosen, "check", "Show what fit would do, and write nothing",
                            "hsde check deck.toml");
  add_command<InferCommand>(app, chosen, "infer",
                            "Find the posterior of new data under a fitted model",
                            "hsde infer counts.run --data more_counts.csv");
  add_command<SampleCommand>(app, chosen, "sample",
                             "Draw paths of a fitted model, or of its posterior",
                             "hsde sample counts.run --paths 100 --duration 50 --step 0.1");
  add_command<ForecastCommand>(app, chosen, "forecast", "Continue each trial, with error bands",
                               "hsde forecast counts.run --horizon 20 --step 0.5");
  add_command<EvaluateCommand>(app, chosen, "evaluate",
                               "Score a fitted model on held-out data, beside simple baselines",
                               "hsde evaluate counts.run --data more_counts.csv --leads 5");
  add_command<AnalyzeCommand>(app, chosen, "analyze",
                              "Find the fixed points, cycles and Lyapunov exponent of the drift",
                              "hsde analyze wake.run --vary reynolds=40:100");
  add_command<ReportCommand>(app, chosen, "report",
                             "Draw a fitted model, and warn of what looks wrong",
                             "hsde report counts.run");
  add_command<PodCommand>(app, chosen, "pod",
                          "Reduce snapshots of a field to modes and coefficients",
                          "mpirun -n 2 hsde pod wake.h5 --energy 0.9 --train 0:1999");
  add_command<DecodeCommand>(app, chosen, "decode", "Turn a forecast or samples back into fields",
                             "hsde decode wake.run/forecast/forecast.h5 --basis wake.pod/basis.h5");
  add_command<SimulateCommand>(app, chosen, "simulate",
                               "Make a synthetic data set, with its true states",
                               "hsde simulate lorenz96 --dimension 40");

  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (words.empty()) refuse("Give a command: {}. See hsde --help.", fmt::join(names, ", "));
  const std::string first = words[0];
  const bool known = std::find(names.begin(), names.end(), first) != names.end();
  if (!known && !first.starts_with('-')) {
    refuse(R"(There is no command "{}". Did you mean {}? See hsde --help.)", first,
           nearest(first, names));
  }
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return Print{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return Print{version.what()};
  } catch (const CLI::ParseError& error) {
    refuse("{}. See hsde {}--help.", error.what(), known ? first + " " : "");
  }
  return chosen;
}

}  // namespace hsde::cli
