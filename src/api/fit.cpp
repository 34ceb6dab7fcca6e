#include "hsde/fit.hpp"

#include "api/job.hpp"
#include "deck/validate.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {

Fit fit(MPI_Comm comm, const Options& options, const RunOptions& run) {
  validate(options);
  const Communicator ranks(comm);
  Job job(ranks, run);
  return job.run(read_dataset(ranks, options.data, job.notifier()), options);
}

Fit fit(MPI_Comm comm, const Options& options, const Series& series, const RunOptions& run) {
  validate(options);
  const Communicator ranks(comm);
  Job job(ranks, run);
  return job.run(read_dataset(ranks, series, options.data, job.notifier()), options);
}

}  // namespace hsde
