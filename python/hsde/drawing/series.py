"""The data against time, with the posterior and the forecast."""

from statistics import NormalDist

import numpy as np

from .run import Floats, LeftOut, Run, Stretch, floats
from .style import (
    DATA,
    FORECAST,
    MODEL,
    Axes,
    Picture,
    label,
    name_some_channels,
    panels,
    share_shown,
    top_legend,
)

REACH = NormalDist().inv_cdf(0.95)  # of a 90% band, in standard deviations
ROWS_ACROSS = 420  # that can be told apart in the width of a page


def as_given(run: Run, values: Floats) -> Floats:
    """With the transform undone."""
    if run.transform == "none":
        return values
    return np.exp(values) if run.transform == "log" else np.expm1(values)


def posterior_band(run: Run, channel: int, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    if run.has_counts or run.log_scale[channel]:  # it is log-normal, but for a ceiling
        variance = np.log1p((sd / mean) ** 2)
        median, factor = mean * np.exp(-variance / 2), np.exp(REACH * np.sqrt(variance))
        observation = run.results["model/observation"]
        ceiling = observation["ceiling"][channel] if "ceiling" in observation else np.inf
        return as_given(run, median / factor), as_given(run, np.minimum(median * factor, ceiling))
    return as_given(run, mean - REACH * sd), as_given(run, mean + REACH * sd)


def read_forecast(run: Run, trial: int) -> tuple[Floats, Floats]:
    """The times [T], and the quantiles [3, T, D]; T is 0 if there is no forecast."""
    if run.left_out("forecast.h5"):
        return np.empty(0), np.empty((3, 0, len(run.channels)))
    with run.computed("forecast.h5") as file:
        mine = file["trial"][:] == trial
        quantiles = floats([file[name][:][mine] for name in ("q05", "q50", "q95")])
        return file["time"][:][mine], quantiles / run.usual_exposure()


def draw_fit(axes: Axes, run: Run, stretch: Stretch, channel: int, until: float) -> None:
    time, values = stretch.time, as_given(run, stretch.values[:, channel])
    fitted = np.arange(len(time)) < stretch.fitted
    axes.plot(time[fitted], values[fitted], ".", color=DATA, ms=3.5, zorder=3, label="fitted data")
    if (held := ~fitted & (time <= until)).any():
        ring = {"mfc": "white", "mew": 0.9, "ms": 3.5, "zorder": 3}
        axes.plot(time[held], values[held], "o", color=DATA, label="held out", **ring)
    mean, sd = stretch.mean[:, channel], stretch.sd[:, channel]
    axes.plot(stretch.posterior_time, as_given(run, mean), color=MODEL, label="posterior")
    band = posterior_band(run, channel, mean, sd)
    axes.fill_between(stretch.posterior_time, *band, color=MODEL, alpha=0.25, lw=0)


def draw_forecast(axes: Axes, time: Floats, quantiles: Floats) -> None:
    # A forecast that runs away must not flatten the data.
    to_scale = axes.yaxis.get_transform()
    low, high = to_scale.transform(floats(axes.get_ylim()))
    least, most = to_scale.inverted().transform(floats([2 * low - high, 2 * high - low]))
    axes.plot(time, quantiles[1], color=FORECAST, label="forecast")
    axes.fill_between(time, quantiles[0], quantiles[2], color=FORECAST, alpha=0.2, lw=0)
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, least), min(high, most))


def series(run: Run) -> Picture:
    trials, channels = run.shown_trials, run.shown_channels
    height = 2.4 if len(channels) == 1 else 1.8 if len(channels) < 4 else 1.35
    figure, grid = panels(len(channels), len(trials), height, sharex="col")
    rows = ROWS_ACROSS // len(trials)
    stretches = [run.stretch(trial, rows) for trial in trials]
    ranges = np.ptp(np.concatenate([stretch.mean for stretch in stretches]), axis=0)
    for column, trial, stretch in zip(grid.T, trials, stretches, strict=True):
        ahead, quantiles = read_forecast(run, trial)
        for axes, channel in zip(column, channels, strict=True):
            if run.transform == "log" and ranges[channel] > np.log(100):
                axes.set_yscale("log")
            draw_fit(axes, run, stretch, channel, ahead[-1] + 1e-9 if len(ahead) else np.inf)
            if len(ahead):
                draw_forecast(axes, ahead, quantiles[:, :, channel])
        if len(run.trial_rows) > 1:
            column[0].set_title(f"trial {label(run.trial_id(trial), 90 // len(trials))}")
        if run.dated:
            column[-1].xaxis_date()
        else:
            column[-1].set_xlabel("time")
    for axes, channel in zip(grid[:, 0], channels, strict=True):
        name = label(run.channels[channel], int(13 * height))
        axes.set_ylabel(name + "\n(rate)" if run.has_counts else name)
    figure.align_ylabels()
    top_legend(figure)

    caption = (
        "Bands hold 90%. The posterior's is of the signal without noise, so the data may lie "
        "outside it."
    )
    if not run.left_out("forecast.h5"):
        caption += " The forecast's is of a new observation, about its median."
    if run.has_counts:
        caption += " Counts are shown as rates, for a unit of time or exposure."
    caption += share_shown(len(trials), len(run.trial_rows), "trial")
    caption += share_shown(len(channels), len(run.channels), "channel")
    if any(stretch.is_cut for stretch in stretches):
        caption += f" Of a long trial, the last {rows} fitted rows are shown."
    if reason := run.left_out("forecast.h5"):
        caption += f" The forecast is left out. {reason}"
    return Picture(figure, " ".join([caption, *run.notices("forecast.h5")]))


def all_channels(run: Run) -> Picture:
    if len(run.shown_channels) == len(run.channels):
        raise LeftOut
    trial = run.shown_trials[0]
    stretch = run.stretch(trial, ROWS_ACROSS)
    values = stretch.values[: stretch.fitted]
    mean = stretch.mean[np.searchsorted(stretch.posterior_time, stretch.time[: stretch.fitted])]
    center, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    figure, grid = panels(1, 3, 4, sharey=True)
    shown = {"data": values - center, "posterior mean": mean - center, "difference": values - mean}
    for axes, (title, deviation) in zip(grid[0], shown.items(), strict=True):
        image = axes.imshow((deviation / spread).T, aspect="auto", cmap="RdBu_r", vmin=-3, vmax=3)
        axes.set(title=title, xlabel="row", facecolor="#bbbbbb")
    name_some_channels(grid[0, 0].yaxis, run.channels, 16)
    figure.colorbar(image, ax=grid[0], label="standard deviations of the channel", aspect=35)
    return Picture(
        figure,
        f"Every channel of trial {run.trial_id(trial)}, over {stretch.fitted} fitted rows. Grey is "
        "missing. A pattern in the difference is one that the model does not hold.",
    )
