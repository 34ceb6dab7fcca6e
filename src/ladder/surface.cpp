#include "ladder/surface.hpp"

#include "plan/least_squares.hpp"
#include "plan/propose.hpp"

namespace hsde {

Options for_surface(Options options, int states) {
  options.model.latent_dim = states;
  options.model.diffusion.kind = "neural";
  if (!options.model.observation.log_scale) options.model.observation.log_scale.emplace();
  options.train.optimizer = "least_squares";
  return options;
}

std::vector<int> surface_dimensions(const Dataset& data, const Options& options,
                                    const Units& units) {
  constexpr double most_unexplained = 0.02;
  const int most =
      static_cast<int>(std::min<Index>(SmoothStates::most_states(units.channels.size()), 4));
  for (int states = 2; states <= most; ++states) {
    if (!SmoothStates(data, units, states).are_smooth()) break;
    Options plain = for_surface(options, states);
    plain.model.diffusion.kind = "diagonal";
    const std::unique_ptr<Model> model = propose_fit(data, plain).plan.make_model();
    const SmoothStates known(data, model->units, states);
    if (!has_enough_rows(*model, known)) break;
    if (unexplained_by_least_squares(*model, known) < most_unexplained)
      return states < most ? std::vector{states, states + 1} : std::vector{states};
  }
  return {};
}

}  // namespace hsde
