#include "inference/count_review.hpp"

#include <cmath>

#include "base/spelling.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

/// For each channel, the greatest `term`(channel, count, exposure), or `least`.
template <class Term>
Numbers greatest(const Dataset& data, double typical_exposure, double least, Term term) {
  const Timeline& timeline = data.timeline();
  const Index channels = std::ssize(data.channels());
  const Range mine = data.comm().local_range(std::ssize(timeline.time));
  const Numbers counts = data.fetch(mine);
  Numbers most(channels, least);
  for (Index i = 0; i < std::ssize(counts); ++i) {
    const Index d = i % channels;
    const double exposure =
        timeline.exposure.empty() ? typical_exposure : timeline.exposure[mine.begin + i / channels];
    most[d] = std::fmax(most[d], term(d, counts[i], exposure));  // passes over missing counts
  }
  data.comm().reduce(most, MPI_MAX);
  return most;
}

}  // namespace

void review_ceilings(const Model& model, const Dataset& data, const Notify& notify) {
  constexpr double most_deviations = 6;
  const std::optional<CountScale> scale = model.likelihood->counts(model.parameters);
  if (!scale || scale->ceiling.empty()) return;
  // Twice the root of a Poisson count has a standard deviation of about 1.
  const Numbers excess =
      greatest(data, scale->exposure, 0, [&](Index d, double count, double exposure) {
        const double most = exposure * scale->ceiling[d];
        const double dispersion = 1 + (scale->size.empty() ? 0 : count / scale->size[d]);
        return 2 * (std::sqrt(count) - std::sqrt(most)) / std::sqrt(dispersion);
      });
  std::vector<std::string> channels;
  for (std::size_t d = 0; d < excess.size(); ++d) {
    if (excess[d] > most_deviations) channels.push_back('"' + data.channels()[d] + '"');
  }
  if (channels.empty()) return;
  notify(fmt::format(
      "Some counts of {} lie far above the model's ceiling, so it cannot follow them. Fit with "
      R"(a higher model.observation.ceiling that is fixed, or with the link "log".)",
      first_few(channels)));
}

void RunawayRates::review(const Dataset& data, const Notify& notify) const {
  constexpr double most_excess = 20;
  const std::optional<CountScale> scale = model_->likelihood->counts(model_->parameters);
  if (!scale || !scale->ceiling.empty()) return;
  const Numbers seen =
      greatest(data, scale->exposure, 1 / scale->exposure,
               [](Index /*channel*/, double count, double exposure) { return count / exposure; });
  Numbers rates =
      to_numbers(as_vector(largest_).cwiseProduct(as_vector(model_->units.channels.scale)));
  data.comm().reduce(rates, MPI_MAX);
  Index worst = 0;
  if (as_vector(rates).cwiseQuotient(as_vector(seen)).maxCoeff(&worst) < most_excess) return;
  notify(fmt::format(
      R"(A path of "{}" reaches a rate of {:.3g}, and the data at most {:.3g}. If rates cannot )"
      R"(grow so, fit with model.observation.link = "logistic".)",
      data.channels()[worst], rates[worst], seen[worst]));
}

}  // namespace hsde
