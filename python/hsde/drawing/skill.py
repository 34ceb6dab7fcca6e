"""The scores of forecasts, against how far ahead they reach."""

from .run import Run, floats
from .style import DATA, MODEL, OTHERS, Picture, panels, top_legend

# By their keys in scores.json.
BASELINES = {
    "mean": "the mean",
    "persistence": "the last value",
    "linear": "linear autoregression",
}


def skill(run: Run) -> Picture:
    forecast = run.scored("forecast")
    figure, [[error, coverage]] = panels(1, 2, 2.5, sharex=True)
    ahead = floats(forecast["time_by_lead"])
    methods = {"model": "the model", **BASELINES}
    for (method, name), color in zip(methods.items(), (MODEL, *OTHERS), strict=False):
        if scores := forecast.get(method):
            line = {"color": color, "label": name, "marker": ".", "lw": 2 if color == MODEL else 1}
            error.plot(ahead, floats(scores["crps_by_lead"]), **line)
            coverage.plot(ahead, 100 * floats(scores["coverage_by_lead"]), **line)
    label = "days ahead" if run.dated else "time ahead"
    error.set(xlabel=label, ylabel="CRPS (lower is better)", ylim=(0, None))
    coverage.axhline(90, ls="--", color=DATA, lw=1)
    coverage.set(xlabel=label, ylabel="values in the 90% band (%)")
    top_legend(figure)
    rows = "training" if run.scores["source"] == "training" else "held-out"
    return Picture(
        figure,
        f"Forecasts of {rows} rows from {forecast['origins']} origins, beside simple baselines. "
        "The CRPS is an error in the units of the transformed data, summed over the channels.",
    )
