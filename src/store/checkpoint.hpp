#pragma once

#include "io/output_folder.hpp"
#include "ladder/ladder.hpp"
#include "store/record.hpp"

// Everything here is collective. What takes up a folder refuses a request for another model, seed
// or data set than the folder's.

namespace hsde {

/// All that a job has done.
struct Work {
  Course course;                     // while there is a ladder, of its best model so far
  std::unique_ptr<Ladder> ladder{};  // until the model is chosen
};

/// Replaces the folder's checkpoint, and keeps the one before.
void write_checkpoint(const OutputFolder& folder, const Work& work);
/// `recipe` may differ from the stored one only in how to train.
[[nodiscard]] Work read_checkpoint(const StoredRun& stored, const Dataset& data,
                                   const Recipe& recipe);

/// What a job is asked to do.
struct Request {
  const Dataset* data;
  Options given;
  const Model* fitted = nullptr;  // if only the posterior is to be found
};

/// The folder's fit, if it is finished and `request` asks for no more steps.
[[nodiscard]] std::optional<Fitted> finished_fit(const OutputFolder& folder,
                                                 const Request& request);

/// From the newest checkpoint that is whole; none if the folder has no checkpoint.
[[nodiscard]] std::optional<Work> resume(const OutputFolder& folder, const Request& request,
                                         const Notify& notify);

}  // namespace hsde
