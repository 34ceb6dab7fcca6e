#pragma once

#include <mpi.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hsde/dynamics.hpp"
#include "hsde/error.hpp"
#include "hsde/paths.hpp"
#include "hsde/scores.hpp"
#include "hsde/summary.hpp"

// A fitted model, and what can be done with one (docs/library.md). Every free function is
// collective, over the ranks on which the model was fitted or loaded.

namespace hsde {

struct Fitted;

/// A model, with the data that it was fitted to and their posterior. It is a value: it never
/// changes, a copy is cheap, and it holds no file and nothing of MPI. No member is collective.
class FittedModel {
 public:
  /// Empty: it can only be assigned to.
  FittedModel() = default;
  explicit FittedModel(std::shared_ptr<const Fitted> contents) : contents_(std::move(contents)) {}

  /// What each file that is made from this model records as its `fit`.
  [[nodiscard]] const std::string& id() const;
  /// With the defaults that the fit took.
  [[nodiscard]] const Options& options() const;
  /// Blank if the model was loaded without its summary.json.
  [[nodiscard]] const Summary& summary() const;
  [[nodiscard]] const std::vector<std::string>& channels() const;
  /// As in latent.csv: those of the deck's equations, or else 1, 2, ...
  [[nodiscard]] std::vector<std::string> state_names() const;
  [[nodiscard]] std::vector<std::string> trial_ids() const;
  /// In the user's units, under the names of docs/files.md, such as "drift.matrix".
  [[nodiscard]] std::map<std::string, Array> parameters() const;
  /// Of those parameters, over the draws that forecasts take. Empty if there are none.
  [[nodiscard]] std::map<std::string, Array> standard_errors() const;
  /// The text of equations.txt; empty if the model has none.
  [[nodiscard]] std::string equations() const;
  /// At `states` [N, K], under constant `inputs` [U]; by default, under their means.
  [[nodiscard]] DriftValues drift(const Array& states, const Numbers& inputs = {}) const;

  /// For hsde's own use.
  [[nodiscard]] const Fitted& contents() const;

 private:
  std::shared_ptr<const Fitted> contents_;
};

/// A sensor in a field whose POD coefficients the model has learned.
struct Probe {
  std::string name;                    ///< its channel in the data
  std::vector<std::int64_t> position;  ///< an index along each axis of the field, from 0
  double noise = 0;                    ///< its standard deviation
};

/// Data for a fitted model, read as it read its own. With neither files nor a series, its own.
struct NewData {
  std::vector<std::filesystem::path> files{};
  /// Set on every rank; the values are those of rank 0.
  std::optional<Series> series{};
  /// Each is `key=value`, for the tables `data`, `posterior`, `correction` and `train`.
  std::vector<std::string> settings{};
  /// Later or other values of the known inputs: files, or the `time`, `inputs` and `input_values`
  /// of a series.
  std::vector<std::filesystem::path> input_files{};
  std::optional<Series> inputs{};
  /// For `infer` and `forecast`: the data are of these, in the field of this basis.h5.
  std::vector<Probe> probes{};
  std::filesystem::path basis{};
  /// For any of the files, or the truth of `evaluate`.
  Texts texts{};
};

/// Where a result goes.
struct Output {
  /// If not empty, the result is also written there, as by the program.
  std::filesystem::path folder{};
  /// If false, each rank gets only its own rows or paths; end to end, they are the result.
  bool gather = true;
  /// Rank 0: something the user should know.
  std::function<void(const std::string&)> notice{};
};

/// Opens a run's folder, or its results.h5, on any number of ranks. A model with a drift of the
/// caller's own needs that `drift`.
[[nodiscard]] FittedModel load(MPI_Comm comm, const std::filesystem::path& run,
                               std::shared_ptr<const UserDrift> drift = {});

/// Writes a run's folder, without checkpoints. Unless `replace`, it refuses one that holds a run.
void save(MPI_Comm comm, const FittedModel& model, const std::filesystem::path& folder,
          bool replace = false);

/// The hidden states and the noise-free signal of the model's own data.
[[nodiscard]] PosteriorTable posterior(MPI_Comm comm, const FittedModel& model);

/// The text of parameters.csv; empty unless the model is of the deck's equations.
[[nodiscard]] std::string estimates(MPI_Comm comm, const FittedModel& model);

/// Continues each trial.
Forecast forecast(MPI_Comm comm, const FittedModel& model, const ForecastOptions& options = {},
                  const NewData& data = {}, const Output& output = {});

/// Draws paths of the model, or of the posterior of one of its trials. Of `data`, only the inputs
/// may be set.
SamplePaths sample(MPI_Comm comm, const FittedModel& model, const SampleOptions& options = {},
                   const NewData& data = {}, const Output& output = {});

/// Finds the fixed points, the cycles and the largest Lyapunov exponent of the drift.
Analysis analyze(MPI_Comm comm, const FittedModel& model, const AnalyzeOptions& options = {},
                 const Output& output = {});

/// Scores the model on held-out rows, beside simple baselines.
Scores evaluate(MPI_Comm comm, const FittedModel& model, const EvaluateOptions& options = {},
                const NewData& data = {}, const Output& output = {});

struct ReportOptions {
  std::vector<std::string> trials{}, channels{};  ///< to show; empty for a few
  ScoreParts parts{};
};

/// Writes the numbers of a report in `folder`, for a model that was loaded. Then rank 0 calls
/// `draw(results, numbers)`, which is to put the pictures and the page in `folder`.
void report(
    MPI_Comm comm, const FittedModel& model, const ReportOptions& options,
    const std::filesystem::path& folder,
    const std::function<void(const std::filesystem::path&, const std::filesystem::path&)>& draw);

}  // namespace hsde
