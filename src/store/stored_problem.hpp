#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "inference/problem.hpp"
#include "io/hdf5_writer.hpp"
#include "io/shared_reader.hpp"

// What results.h5 and checkpoint.h5 have in common (docs/files.md). Everything here is collective.

namespace hsde {

inline constexpr std::int64_t format_version = 1;

/// What a run was asked to do.
struct Request {
  Options given;                  // before any default was filled in
  std::uint64_t fingerprint = 0;  // of the data, and of the model if that is given
  bool inferred = false;          // the model was fitted by another run
};

/// Adds a Problem to a file, and lends its numbers until the file is written.
class ProblemRecord {
 public:
  ProblemRecord(Hdf5Writer& file, const Problem& problem, const Request& request);

 private:
  Entries points_;
  Numbers mesh_;
};

/// One of hsde's own files, open. A newer format is refused.
class StoredProblem {
 public:
  StoredProblem(const Communicator& comm, const std::filesystem::path& path);

  [[nodiscard]] const SharedReader& file() const { return file_; }
  [[nodiscard]] const Request& request() const { return request_; }
  /// With the defaults that the run took.
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] double typical_gap() const { return units_.time; }
  [[nodiscard]] std::vector<std::string> input_names() const;

  /// With the shared parameters of its posterior, if that has any.
  [[nodiscard]] std::unique_ptr<Model> model() const { return model(options_); }
  /// The same, from `options` that add the caller's own drift to the stored ones.
  [[nodiscard]] std::unique_ptr<Model> model(const Options& options) const;
  /// On the present ranks. `options` may differ from the stored ones only in how to train.
  [[nodiscard]] std::unique_ptr<Problem> problem(const Dataset& data, const Options& options) const;

 private:
  void read_parameters(Parameters& parameters) const;

  SharedReader file_;
  Request request_;
  Options options_;
  Units units_;
};

}  // namespace hsde
