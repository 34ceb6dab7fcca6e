#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/csv_output.hpp"
#include "io/hdf5_writer.hpp"
#include "io/output_folder.hpp"
#include "simulate/synthetic/synthetic.hpp"

namespace hsde {

std::filesystem::path write_data_files(const Communicator& comm, const SyntheticData& data,
                                       const std::filesystem::path& folder, bool as_hdf5) {
  const Range mine = comm.local_range(*data.options().trials);
  const OutputFolder out(comm, folder, {});
  const FileNames names{"truth.h5", as_hdf5 ? "data.h5" : "data.csv"};
  out.claim(names);
  SyntheticTrials drawn;
  comm.together([&] { drawn = data.generate(mine); });
  Series& series = drawn.series;
  for (std::int64_t& trial : series.trial) trial += mine.begin;
  const Index width = std::ssize(data.channels());

  const auto write_series = [&](const std::filesystem::path& path, std::span<const double> values) {
    Hdf5Writer file(comm);
    file.add_texts("channel", data.channels());
    file.add_rows("trial", series.trial);
    file.add_rows("time", series.time);
    file.add_rows("values", values, {width});
    file.name_axes({"trial", "values"}, {"time", "channel"});
    file.write(path);
  };
  out.write(names, "", [&] {
    write_series(out / names[0], drawn.truth);
    if (as_hdf5) return write_series(out / names[1], series.values);
    std::string lines;
    for (Index row = 0; row < std::ssize(series.time); ++row) {
      fmt::format_to(std::back_inserter(lines), "{},{},{}\n", series.trial[row], series.time[row],
                     fmt::join(std::span(series.values).subspan(row * width, width), ","));
    }
    write_csv(comm, out / names[1], fmt::format("trial,time,{}", fmt::join(data.channels(), ",")),
              lines);
  });
  return out / names[1];
}

}  // namespace hsde
