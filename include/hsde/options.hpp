#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// The deck as a struct: each member is the key of the same name in docs/deck.md. Values are in the
// user's units. What is left empty takes a default from the data.

namespace hsde {

using Numbers = std::vector<double>;
using NumberRows = std::vector<Numbers>;

/// A column's name, or its number counted from 1.
using Column = std::variant<std::string, int>;

/// One column, or those that make up a date.
using TimeColumns = std::variant<std::string, int, std::vector<Column>>;

/// The numbers that mark a missing value, and the words that do.
struct MissingMarks : Numbers {
  using Numbers::Numbers;
  using Numbers::operator=;
  std::vector<std::string> words{};
};

class UserDrift;  // hsde/drift.hpp

/// Tables of UTF-8 text that are held in memory, by the names that stand for them as paths. Rank
/// 0's count.
using Texts = std::shared_ptr<const std::map<std::filesystem::path, std::string>>;

struct InputOptions {
  std::vector<Column> columns;
  std::vector<std::filesystem::path> path;
  std::string interpolation = "hold";
  std::optional<std::string> stamped{};
  std::vector<std::string> doses{};
};

struct DataOptions {
  std::vector<std::filesystem::path> path;
  std::optional<TimeColumns> time;
  std::optional<double> time_step;
  std::optional<std::string> time_format;
  std::optional<Column> trial;
  std::vector<Column> channels;
  std::optional<Column> variable, value;
  std::optional<std::string> absent;
  std::optional<double> bin;
  std::optional<Column> unit;
  Numbers start, end;
  std::optional<Column> exposure;
  MissingMarks missing;
  std::string transform = "none";
  int stride = 1;
  std::vector<std::array<double, 2>> windows;
  int holdout = 0;
  std::variant<std::vector<std::string>, double> holdout_trials;  ///< ids, or a fraction
  InputOptions inputs;
  std::optional<std::string> encoding{};
  Texts texts{};  ///< not a key
};

struct DriftOptions {
  std::string kind;
  NumberRows matrix;
  Numbers offset;
  NumberRows input_matrix;
  std::vector<int> hidden;
  std::optional<std::string> activation;
  std::optional<double> weight_precision;
  std::optional<int> degree;
  std::optional<bool> energy_preserving;
  std::optional<std::filesystem::path> operators;
  std::optional<bool> sparse;
  std::vector<std::string> fixed_terms, excluded_terms;
  std::shared_ptr<const UserDrift> user;  ///< not a key; if set, it is the drift
  std::optional<int> leading_states;
  std::optional<int> inducing_points{};
};

struct DiffusionOptions {
  std::string kind = "diagonal";
  std::variant<Numbers, NumberRows> scale;  ///< G: its diagonal, or all of it
  std::optional<int> hidden{};
};

struct ObservationOptions {
  std::optional<std::string> kind;
  NumberRows matrix;
  Numbers offset;
  Numbers noise;
  std::optional<std::string> covariance;
  NumberRows correlation;
  std::optional<std::string> link{};
  Numbers ceiling{};
  Numbers dof{}, size{};
  std::optional<int> trials{};
  std::optional<std::vector<std::string>> log_scale{};
  std::optional<std::string> readout{};
  std::optional<int> hidden{};
};

struct InitialOptions {
  Numbers mean;
  NumberRows covariance;
};

struct ParameterOptions {
  std::optional<double> start{}, low{}, high{};
};

struct ModelOptions {
  std::optional<int> latent_dim;
  std::vector<std::string> fixed;
  DriftOptions drift;
  DiffusionOptions diffusion;
  ObservationOptions observation;
  InitialOptions initial;
  std::optional<int> memory{};
  std::optional<std::string> trend{};
  std::optional<Numbers> periods{};
  std::vector<int> harmonics{};
  std::optional<std::string> regime{};
  std::optional<bool> shared_start{};
  std::string equations{};
  std::map<std::string, ParameterOptions> parameters{};
  std::vector<std::string> positive{}, by_trial{};
};

struct PosteriorOptions {
  std::string kind;
  std::optional<int> degree;
  std::optional<double> max_length;
  std::optional<double> min_length;
  std::optional<std::string> covariance;
  std::optional<int> block_size;
  int encoder_size = 100;
  std::vector<int> hidden = {100, 100};
  std::optional<double> sharpness;
  std::optional<double> max_step{};
};

struct CorrectionOptions {
  int degree = 1;
  std::string gauge = "sqrt";
  std::optional<std::string> estimator;
  int stein_order = 1;
  int samples = 1;
  int nodes = 3;
};

struct TrainOptions {
  std::string optimizer;
  std::optional<std::int64_t> steps;
  std::optional<double> learning_rate;
  std::string schedule = "cosine";
  std::optional<double> clip_norm;
  std::int64_t kl_warmup = 0;
  std::optional<int> samples;
  double batch = 1;
  std::string precision = "double";
  std::int64_t seed = 0;
};

struct CheckpointOptions {
  double every_seconds = 600;
};

struct Options {
  DataOptions data;
  ModelOptions model;
  PosteriorOptions posterior;
  CorrectionOptions correction;
  TrainOptions train;
  CheckpointOptions checkpoint;
};

/// Reads a deck (a name that ends in .toml), or takes any other file as the data of an empty deck.
/// Each override is `key=value`, with a TOML value or a bare word, and wins over the deck.
[[nodiscard]] Options read_options(const std::filesystem::path& deck_or_data,
                                   const std::vector<std::string>& overrides = {});

}  // namespace hsde
