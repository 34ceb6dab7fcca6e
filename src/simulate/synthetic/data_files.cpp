#include "simulate/synthetic/data_files.hpp"

#include <fmt/format.h>

#include "io/atomic_file.hpp"
#include "io/csv_output.hpp"
#include "io/hdf5_writer.hpp"

namespace hsde {

std::filesystem::path write_data_files(const Communicator& comm, const SyntheticData& data,
                                       const std::filesystem::path& folder, bool as_hdf5) {
  const Range mine = comm.local_range(*data.options().trials);
  comm.on_root([&] { create_folder(folder); });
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
    return path;
  };
  write_series(folder / "truth.h5", drawn.truth);
  if (as_hdf5) return write_series(folder / "data.h5", series.values);

  std::string lines;
  for (Index row = 0; row < std::ssize(series.time); ++row) {
    fmt::format_to(std::back_inserter(lines), "{},{},{}\n", series.trial[row], series.time[row],
                   fmt::join(std::span(series.values).subspan(row * width, width), ","));
  }
  write_csv(comm, folder / "data.csv",
            fmt::format("trial,time,{}", fmt::join(data.channels(), ",")), lines);
  return folder / "data.csv";
}

}  // namespace hsde
