#include "store/run_folder.hpp"

#include <algorithm>

#include "store/predictions.hpp"
#include "store/record.hpp"

namespace hsde {
namespace {

// A removal that is cut short must not leave an older checkpoint to be taken for the newest.
const FileNames run_files{run_file::summary,      run_file::previous_checkpoint,
                          run_file::checkpoint,   run_file::results,
                          run_file::posterior,    run_file::latent,
                          run_file::history,      run_file::equations,
                          run_file::coefficients, run_file::parameters};

}  // namespace

FileNames results_of(const Plan& plan) {
  FileNames names{run_file::results, run_file::posterior, run_file::latent, run_file::history};
  if (has_equations(plan)) names.insert(names.end(), {run_file::equations, run_file::coefficients});
  if (plan.model.equations) names.insert(names.end(), {run_file::equations, run_file::parameters});
  return names;
}

bool holds_run(const OutputFolder& folder) {
  return std::ranges::any_of(run_files, [&](auto name) { return folder.owns(name); });
}

bool holds_fit(const OutputFolder& folder) {
  for (const std::string_view name : {run_file::results, run_file::checkpoint}) {
    if (folder.owns(name)) return !StoredRun(folder.comm(), folder / name).recipe().inferred;
  }
  return false;
}

void remove_derived(const OutputFolder& folder) {
  const auto clear = [](const OutputFolder& derived, FileNames names) {
    names.insert(names.end(), {"fields.xdmf", "fields.h5"});
    derived.clear(names);
  };
  clear(folder.subfolder("forecast"), forecast_files);
  clear(folder.subfolder("sample"), samples_files);
  clear(folder.subfolder("evaluate"), scores_files);
  clear(folder.subfolder("analyze"), analysis_files);
  const OutputFolder report = folder.subfolder("report");
  clear(report.subfolder(report_numbers), numbers_files);
  report.clear(report_files);
  if (const OutputFolder inferred = folder.subfolder("infer");
      holds_run(inferred) && !holds_fit(inferred)) {
    remove_derived(inferred);
    inferred.clear(run_files);
  }
}

void remove_run(const OutputFolder& folder) {
  remove_derived(folder);
  folder.remove(run_files);
}

}  // namespace hsde
