#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hsde/fitted_model.hpp"
#include "report/report.hpp"
#include "rom/rom.hpp"
#include "simulate/synthetic/synthetic.hpp"

// The command line as data: a struct for each command.

namespace hsde::cli {

using Path = std::filesystem::path;

/// --data, --set, --inputs and --probe.
using Overrides = NewData;

/// Where and for how long a command trains.
struct JobFlags {
  Path out;
  bool force = false;
  bool resume = false;
  std::optional<double> max_time;
};

/// --help or --version.
struct Print {
  std::string text;
};

struct FitCommand {
  Path input;
  Overrides overrides;
  JobFlags job;
};

struct CheckCommand {
  Path input;
  Overrides overrides;
};

struct InferCommand {
  Path run;
  Overrides overrides;
  JobFlags job;
};

struct SampleCommand {
  Path run, out;
  Overrides overrides;
  SampleOptions options;
};

struct ForecastCommand {
  Path run, out;
  Overrides overrides;
  ForecastOptions options;
};

struct EvaluateCommand {
  Path run, out;
  Overrides overrides;
  EvaluateOptions options;
};

struct AnalyzeCommand {
  Path run, out;
  AnalyzeOptions options;
};

struct ReportCommand {
  Path run, out;
  ReportOptions options;
};

struct PodCommand {
  Path snapshots, out;
  PodOptions options;
};

struct DecodeCommand {
  Path coefficients, out;
  DecodeOptions options;
};

struct SimulateCommand {
  Path out;
  std::string format = "csv";
  SyntheticOptions options;
};

using Command = std::variant<Print, FitCommand, CheckCommand, InferCommand, SampleCommand,
                             ForecastCommand, EvaluateCommand, AnalyzeCommand, ReportCommand,
                             PodCommand, DecodeCommand, SimulateCommand>;

/// `words` follow the program's name. Bad usage is an Error.
[[nodiscard]] Command parse_arguments(std::vector<std::string> words);

}  // namespace hsde::cli
