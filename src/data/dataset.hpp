#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/inputs.hpp"
#include "data/timeline.hpp"
#include "hsde/series.hpp"
#include "io/hdf5_writer.hpp"
#include "io/shared_reader.hpp"

namespace hsde {

/// A value in a row of the timeline.
struct Cell {
  Index row = 0, channel = 0;
  double value = 0;
};

/// The rows in use. Every rank knows their times; their transformed values stay on the rank that
/// read them until some rank asks. All but the accessors are collective.
class Dataset {
 public:
  /// Adds known inputs that are no columns of the data, given whether the times are dates.
  using AddInputs = std::function<void(bool dated, Inputs& inputs)>;

  /// From the ranks' blocks of rows, end to end.
  Dataset(const Communicator& comm, Series block, const DataOptions& options, const Notify& notify,
          const AddInputs& add_inputs);
  /// What `store` wrote.
  [[nodiscard]] static Dataset restore(const SharedReader& file);

  /// Adds the group /data. `rows` receives this rank's part, and must outlive the writing.
  void store(Hdf5Writer& file, std::vector<double>& rows) const;

  /// The values [rows, D] of some rows of the timeline; NaN where missing or censored.
  [[nodiscard]] std::vector<double> fetch(Range rows) const;

  /// How these data differ from those of `before`, if they do by more than the relative `rounding`
  /// of a value.
  [[nodiscard]] std::optional<std::string> change_from(const Dataset& before,
                                                       double rounding) const;
  /// The hash by which a checkpoint of format 1 knows its data: it has no names, and rounds values.
  [[nodiscard]] std::uint64_t format1_fingerprint() const;
  /// Such as "160 rows, 16 trial(s) and 2 channel(s)". Not collective.
  [[nodiscard]] std::string describe_size() const;
  /// Such as `"prey" at time 3 of trial b`. Not collective.
  [[nodiscard]] std::string describe_cell(Index row, Index channel) const;
  /// The same of the first few and the last few. Not collective.
  [[nodiscard]] std::string describe_cells(const std::vector<Cell>& cells) const;
  [[nodiscard]] bool has_censored_cells() const;

  [[nodiscard]] const Communicator& comm() const { return *comm_; }
  [[nodiscard]] const std::vector<std::string>& channels() const { return channels_; }
  [[nodiscard]] std::vector<std::string> trial_ids() const;
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] const Inputs& inputs() const { return inputs_; }

  /// The same rows, divided otherwise into trials and holdouts.
  [[nodiscard]] Dataset with_trials(std::vector<Trial> trials) const;
  /// The same rows, with other values in some `cells`. A rank need know only those of its
  /// `local_range` of the rows.
  [[nodiscard]] Dataset with_cells(const std::vector<Cell>& cells) const;
  /// The same rows, with these channels; one that the data lack is missing. Not collective.
  [[nodiscard]] Dataset with_channels(const std::vector<std::string>& names) const;
  /// Only the `fitted` rows of `trials`. Not collective.
  [[nodiscard]] Dataset subset(std::vector<Trial> trials) const;
  /// The same rows, with the inputs that `later` names replaced, each from its first time there on.
  [[nodiscard]] Dataset with_later_inputs(const Inputs& later, const Notify& notify) const;
  /// The same rows, for a communicator with the same ranks, or for none. Not collective.
  [[nodiscard]] Dataset on(const Communicator* comm) const;

  /// Refuses inputs that are not known from the trial's first row to `until`, but for rounding. Not
  /// collective: it does the same on every rank.
  void check_inputs_cover(const Trial& trial, double until) const;

 private:
  explicit Dataset(const Communicator& comm) : comm_(&comm) {}

  [[nodiscard]] std::vector<std::int64_t> trial_rows() const;

  const Communicator* comm_;
  std::vector<std::string> channels_;
  Timeline timeline_;
  Inputs inputs_;
  std::shared_ptr<const Numbers> block_;
};

}  // namespace hsde
