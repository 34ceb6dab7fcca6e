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
  const auto draw_or_fail = [&] {
    try {
      draw(results, out / report_numbers);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {  // the other ranks must hear of it
      if (ranks.size() == 1) throw;
      fail(Failure::io, "Cannot draw the report: {}", error.what());
    }
  };
  out.write(report_files, model.id(), [&] { ranks.on_root(draw_or_fail); });
}

}  // namespace hsde
