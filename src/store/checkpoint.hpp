#pragma once

#include "inference/training.hpp"
#include "store/folder.hpp"
#include "store/stored_problem.hpp"

namespace hsde {

/// Replaces the folder's checkpoint, and keeps the one before. Collective.
void write_checkpoint(const OutputFolder& folder, const Problem& problem, const Request& request,
                      const TrainingState& state);

/// Reads what a checkpoint holds beyond its Problem. Collective.
void read_training_state(const SharedReader& file, Problem& problem, TrainingState& state);

}  // namespace hsde
