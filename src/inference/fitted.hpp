#pragma once

#include "hsde/summary.hpp"
#include "inference/equations/equations.hpp"
#include "inference/problem.hpp"
#include "inference/rival.hpp"

namespace hsde {

/// What a fit has found: the contents of a FittedModel. It holds no handle of MPI, PETSc or HDF5.
/// Each rank has the whole model, and its part of the data and of the posterior.
struct Fitted {
  /// Refuses a drift whose code is not in this program.
  [[nodiscard]] const Model& model() const;
  /// Of the model's `describe`, over its draws; none if it has none.
  [[nodiscard]] std::vector<NamedArray> standard_errors() const;
  /// That of equations.txt; empty if the model has none.
  [[nodiscard]] std::vector<std::string> state_names() const;
  [[nodiscard]] std::string equations_text() const;
  /// The data, for a communicator like the one on which the model was made.
  [[nodiscard]] Dataset data_on(const Communicator& comm) const;
  /// The model with its posterior for `own_data`, which are `data_on` some ranks. Collective.
  [[nodiscard]] std::unique_ptr<Problem> problem(const Dataset& own_data) const;

  Plan plan;
  std::shared_ptr<const Model> values;  // null if `model` refuses
  std::string id;                       // of those values
  Dataset data;                         // with no communicator
  int rank = 0, ranks = 0;
  std::optional<Numbers> points{};  // the control points; none if they did not fit in memory
  Summary summary{};
  Numbers history{};  // as in a StepLog
  Equations equations{};
  std::vector<Rival> rivals{};
  std::string basis{};  // the id of the POD basis whose coefficients the data are, if known
  std::filesystem::path file{};  // from which it was loaded, if it was
};

/// Sixteen hexadecimal digits that change with any value of the model.
[[nodiscard]] std::string id_of(const Model& model);

}  // namespace hsde
