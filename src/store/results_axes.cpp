#include "store/results_axes.hpp"

namespace hsde {

void label_results(Hdf5Writer& file, const Dataset& data, Index states) {
  // xarray reads one group at a time, so each has scales of its own.
  file.add_texts("posterior/channel", data.channels());
  file.add_texts("model/observation/channel", data.channels());
  file.add_counting("posterior/state", states);
  for (const char* time : {"data/time", "posterior/time"}) {
    if (data.timeline().dated) file.mark_as_dates(time);
  }

  file.name_axes({"data/values", "data/exposure", "posterior/trial", "posterior/signal_*"},
                 {"time", "channel"});
  file.name_axes({"data/trial_rows", "data/trial_source"}, {"trial_id", "bound"});
  file.name_axes({"data/input_rows"}, {"signal", "field"});
  file.name_axes({"data/input_knots"}, {"knot", "time_or_value"});
  file.name_axes({"posterior/latent_*"}, {"time", "state"});
  file.name_axes({"model/drift/matrix", "model/drift/offset", "model/drift/wall/*",
                  "model/diffusion/*", "model/initial/*"},
                 {"state", "other_state"});
  file.name_axes({"model/drift/input_matrix"}, {"state", "input"});
  file.name_axes({"model/drift/terms"}, {"state", "monomial"});
  file.name_axes({"model/drift/powers"}, {"monomial", "variable"});
  file.name_axes({"model/drift/layer*"}, {"output", "input"});
  file.name_axes({"model/observation/matrix"}, {"channel", "state"});
  file.name_axes({"model/observation/*"}, {"channel", "other_channel"});
}

}  // namespace hsde
