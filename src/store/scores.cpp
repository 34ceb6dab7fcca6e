#include <fmt/format.h>

#include <cmath>

#include "io/json_output.hpp"
#include "store/predictions.hpp"

namespace hsde {
namespace {

Estimate log_score(const LogEvidence& evidence) {
  const auto values = static_cast<double>(evidence.values);
  return {-evidence.nll.value / values, evidence.nll.se / values};
}

Estimate bound_gap(const Estimate& nelbo, const LogEvidence& evidence) {
  return {nelbo.value - evidence.nll.value, std::hypot(nelbo.se, evidence.nll.se)};
}

void put(Json& json, const std::string& key, const Estimate& estimate) {
  json[key] = estimate.value;
  json[key + "_se"] = estimate.se;
}

void put(Json& json, const std::string& key, const ByLead& score) {
  json[key] = score.all;
  json[key + "_by_lead"] = score.by_lead;
}

void put_evidence(Json& json, const LogEvidence& evidence) {
  json["values"] = evidence.values;
  put(json, "log_score", log_score(evidence));
  json["log_score_data_se"] = evidence.data_se / static_cast<double>(evidence.values);
  put(json, "heldout_nll", evidence.nll);
  Json& filter = json["filter"];
  filter["filters"] = evidence.filters;
  filter["particles"] = evidence.particles;
  filter["mean_ess"] = evidence.mean_ess;
  filter["least_ess"] = evidence.least_ess;
  filter["gaussian_nll"] = evidence.gaussian_nll;
}

void put_forecast(Json& json, const Scores& scores) {
  const RollingScores& forecast = *scores.forecast;
  json["against"] = scores.against_truth ? "truth" : "data";
  json["origins"] = std::llround(forecast.counts[0]);
  json["leads"] = forecast.counts.size();
  json["origins_by_lead"] = std::vector<Index>(forecast.counts.begin(), forecast.counts.end());
  json["time_by_lead"] = forecast.lead_times;
  json["paths"] = scores.paths;
  json["diverged"] = forecast.diverged;
  for (const auto& [name, squared_error, crps, coverage] : forecast.methods) {
    put(json[name], "squared_error", squared_error);
    put(json[name], "crps", crps);
    put(json[name], "coverage", coverage);
  }
}

void put_spectra(Json& json, const Spectra& spectra) {
  json["paths"] = spectra.paths;
  json["diverged"] = spectra.diverged;
  json["lag"] = spectra.lags;
  json["frequency"] = spectra.frequencies;
  for (const auto& [name, moments] :
       {std::pair{"data", &spectra.data}, {"model", &spectra.model}}) {
    json[name]["autocorrelation"] = moments->autocorrelation;
    json[name]["spectrum"] = moments->spectrum;
  }
}

Json json_of(const Scores& scores) {
  constexpr std::array sources{"data", "holdout", "training"};
  Json json;
  json["source"] = sources.at(static_cast<std::size_t>(scores.source));
  json["channels"] = scores.channels;
  json["trials"] = scores.trials;
  json["rows"] = scores.rows;
  if (scores.nelbo) {
    put(json, "heldout_nelbo", *scores.nelbo);
    json["inference_converged"] = scores.converged;
  }
  if (scores.evidence) put_evidence(json, *scores.evidence);
  if (scores.nelbo && scores.evidence) {
    put(json, "bound_gap", bound_gap(*scores.nelbo, *scores.evidence));
  }
  if (scores.forecast) put_forecast(json["forecast"], scores);
  if (scores.spectra) put_spectra(json["spectra"], *scores.spectra);
  return json;
}

}  // namespace

std::string json_text(const Scores& scores) {
  return text_of(json_of(scores));
}

void write_scores(const OutputFolder& folder, const Fitted& fitted, const Scores& scores) {
  const Json json = of_fit(json_of(scores), fitted.id);
  folder.write(scores_files, fitted.id,
               [&] { write_json(folder.comm(), folder / scores_files[0], json); });
}

std::string describe(const Scores& scores) {
  std::string text = fmt::format(
      "Scored {} {} rows of {} trial(s).\n", scores.rows,
      scores.source == Scores::Source::training ? "training" : "held-out", scores.trials);
  const auto line = [&](std::string_view name, const Estimate& estimate, std::string_view remark) {
    text += fmt::format("  {:<11}{:>13.4f} +- {:<8.2g} {}\n", name, estimate.value, estimate.se,
                        remark);
  };
  if (scores.nelbo) line("nELBO", *scores.nelbo, "nats");
  if (const auto& evidence = scores.evidence) {
    line("-log p(y)", evidence->nll,
         evidence->particles == 0
             ? "nats, by the Gaussian filter"
             : fmt::format("nats; {:.0f} of {} particles effective, at worst {:.1f}",
                           evidence->mean_ess, evidence->particles, evidence->least_ess));
    line("log score", log_score(*evidence), "nats a value");
  }
  if (const auto& forecast = scores.forecast) {
    text += fmt::format(
        "Forecasts of up to {} rows, from {} origin(s):\n  {:<11}{:>15}{:>12}{:>14}\n",
        forecast->counts.size(), forecast->counts[0], "", "squared error", "CRPS", "in 90% band");
    for (const auto& [name, squared_error, crps, coverage] : forecast->methods) {
      text += fmt::format("  {:<11}{:>15.4g}{:>12.4g}{:>13.1f}%\n", name, squared_error.all,
                          crps.all, 100 * coverage.all);
    }
  }
  return text;
}

}  // namespace hsde
