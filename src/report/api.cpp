#include "report/report.hpp"
#include "store/run_folder.hpp"

namespace hsde {

void report(
    MPI_Comm comm, const FittedModel& model, const ReportOptions& options,
    const std::filesystem::path& folder,
    const std::function<void(const std::filesystem::path&, const std::filesystem::path&)>& draw) {
  const std::filesystem::path& results = model.contents().file;
  if (results.empty()) refuse("A report is drawn from a run's files. Save the model, and load it.");
  const Communicator ranks(comm);
  OutputFolder out(ranks, folder, {results});
  out.claim(report_files);
  out.lock();
  compute_report(model.contents(), options, out.subfolder(report_numbers));
  out.remove(report_files);
  out.write(report_files, model.id(),
            [&] { ranks.on_root([&] { draw(results, out / report_numbers); }); });
}

}  // namespace hsde
