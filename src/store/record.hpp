#pragma once

#include "inference/fitted.hpp"
#include "io/hdf5_writer.hpp"
#include "io/shared_reader.hpp"

// What results.h5 and checkpoint.h5 have in common (docs/files.md). Everything here is collective.

namespace hsde {

inline constexpr std::int64_t format_version = 2;

/// Adds a Problem to a file, with its data, and lends its numbers until the file is written.
class Record {
 public:
  Record(Hdf5Writer& file, const Recipe& recipe, const Problem& problem,
         const std::optional<Equations>& equations, std::span<const Rival> rivals);

 private:
  Numbers rows_, mesh_;
  Entries points_;
};

/// One of hsde's own files, open. A newer format is refused.
class StoredRun {
 public:
  /// `drift` is the caller's own, if the model has one.
  StoredRun(const Communicator& comm, const std::filesystem::path& path,
            std::shared_ptr<const UserDrift> drift = {});

  [[nodiscard]] const SharedReader& file() const { return file_; }
  [[nodiscard]] std::int64_t format() const { return format_; }
  /// That of a checkpoint of format 1 has no names, as the file has no data.
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }

  void read_parameters(Model& model) const;
  /// The parameters and the control points, on the present ranks.
  void read_values(Problem& problem) const;
  [[nodiscard]] std::optional<Equations> equations(const Plan& plan) const;
  [[nodiscard]] std::vector<Rival> rivals() const;

 private:
  std::filesystem::path path_;
  SharedReader file_;
  std::int64_t format_;
  Recipe recipe_;
};

/// The equations of `plan`, from [terms, 4]: the coefficient, its interval and its status. Empty if
/// the size is not theirs.
[[nodiscard]] Equations equations_from(const Numbers& rows, const Plan& plan);

}  // namespace hsde
