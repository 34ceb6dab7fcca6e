#include "store/predictions.hpp"

#include <fmt/format.h>

#include "data/dates.hpp"
#include "io/csv_output.hpp"

namespace hsde {
namespace {

/// Which fit made the file; and by what `decode` knows the basis of its data.
void add_provenance(Hdf5Writer& file, const Communicator& comm, const Fitted& fitted) {
  constexpr Index most_rows = 256;
  const Dataset data = fitted.data_on(comm);
  const Index rows = std::min(most_rows, std::ssize(data.timeline().time));
  Numbers values = data.fetch({0, rows});
  for (double& value : values) value = fitted.plan.transform.undo(value);
  file.add_text("fit", fitted.id);
  file.add_text("internal/basis", fitted.basis);
  file.add("internal/data_time", std::span(data.timeline().time).first(rows));
  file.add("internal/data_values", values, {rows, std::ssize(data.channels())});
}

}  // namespace

void write_forecast(const OutputFolder& folder, const Fitted& fitted, const Forecast& forecast) {
  const Index channels = std::ssize(forecast.channels);
  Hdf5Writer file(folder.comm());
  add_provenance(file, folder.comm(), fitted);
  file.add_texts("channel", forecast.channels);
  file.add_texts("trial_id", forecast.trial_ids);
  file.add("dated", std::int64_t{forecast.dated ? 1 : 0});
  file.add_rows("trial", forecast.trial);
  file.add_rows("time", forecast.time);
  file.add_rows("diverged", forecast.diverged);
  file.add_rows("mean", forecast.mean, {channels});
  for (std::size_t n = 0; n < Forecast::levels.size(); ++n) {
    file.add_rows(fmt::format("q{:02.0f}", 100 * Forecast::levels[n]), forecast.quantiles[n],
                  {channels});
  }
  file.add_rows("signal_mean", forecast.signal_mean, {channels});
  if (forecast.has_covariance)
    file.add_rows("signal_covariance", forecast.signal_covariance, {channels, channels});
  file.name_axes({"trial", "diverged", "mean", "q*", "signal_*"},
                 {"time", "channel", "other_channel"});
  if (forecast.dated) file.mark_as_dates("time");

  std::string lines;
  for (Index cell = 0; cell < std::ssize(forecast.mean); ++cell) {
    const Index row = cell / channels;
    const auto& [low, middle, high] = forecast.quantiles;
    fmt::format_to(std::back_inserter(lines), "{},{},{},{},{},{},{}\n",
                   csv_field(forecast.trial_ids[forecast.trial[row]]),
                   format_time(forecast.time[row], forecast.dated),
                   csv_field(forecast.channels[cell % channels]), forecast.mean[cell], low[cell],
                   middle[cell], high[cell]);
  }
  folder.write(forecast_files, fitted.id, [&] {
    file.write(folder / forecast_files[0]);
    write_csv(folder.comm(), folder / forecast_files[1], "trial,time,channel,mean,q05,q50,q95",
              lines);
  });
}

void write_samples(const OutputFolder& folder, const Fitted& fitted, const SamplePaths& paths) {
  Hdf5Writer file(folder.comm());
  add_provenance(file, folder.comm(), fitted);
  file.add("time", paths.time);
  file.add_rows("latent", paths.latent, {std::ssize(paths.time), paths.states});
  file.add_rows("signal", paths.signal, {std::ssize(paths.time), std::ssize(paths.channels)});
  file.add_texts("channel", paths.channels);
  file.add_counting("state", paths.states);
  file.name_axes({"latent"}, {"path", "time", "state"});
  file.name_axes({"signal"}, {"path", "time", "channel"});
  if (paths.dated) file.mark_as_dates("time");
  file.add_attribute("diverged", paths.diverged);
  folder.write(samples_files, fitted.id, [&] { file.write(folder / samples_files[0]); });
}

}  // namespace hsde
