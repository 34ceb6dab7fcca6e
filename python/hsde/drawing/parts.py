"""The trend, the cycles and the rest of a structured linear model, drawn apart."""

import numpy as np

from .run import LeftOut, Run
from .style import MODEL, Picture, label, panels

MOST_CHANNELS = 3
MOST_ROWS = 1000
TREND_LEVELS = {"none": 0, "level": 1, "slope": 2, "smooth": 2}


def blocks(run: Run) -> dict[str, slice]:
    """The states of each part. The chain's come first, then the cycles', then the trend's."""
    found = {}
    end = run.states - TREND_LEVELS[run.setting("model.trend", "none")] * len(run.channels)
    if end < run.states:
        found["trend"] = slice(end, run.states)
    harmonics = run.setting("model.harmonics", [])
    first = chain = end - 2 * sum(harmonics)
    for period, count in zip(run.setting("model.periods", []), harmonics, strict=True):
        found[f"cycle of {period:.4g}{' days' * run.dated}"] = slice(first, first + 2 * count)
        first += 2 * count
    return found | ({"the rest": slice(0, chain)} if chain else {})


def parts(run: Run) -> Picture:
    found = blocks(run) if run.is_structured else {}
    if found.keys() <= {"the rest"}:
        raise LeftOut
    posterior, readout = run.results["posterior"], run.results["model/observation"]
    rows = np.flatnonzero(posterior["trial"][:] == run.shown_trials[0])[-MOST_ROWS:]
    time = posterior["time"][rows[0] : rows[-1] + 1]
    states = posterior["latent_mean"][rows[0] : rows[-1] + 1]
    channels = run.shown_channels[:MOST_CHANNELS]
    figure, grid = panels(len(found), len(channels), 1.3, sharex=True)
    for row, (name, block) in zip(grid, found.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, d in zip(row, channels, strict=True):
            level = readout["offset"][d] if name == "trend" else 0
            values = level + states[:, block] @ readout["matrix"][d, block]
            axes.plot(time, values, color=MODEL)
    for axes, d in zip(grid[0], channels, strict=True):
        axes.set_title("log " * int(run.log_scale[d]) + label(run.channels[d]))
    for axes in grid[-1]:
        if run.dated:
            axes.xaxis_date()
        else:
            axes.set_xlabel("time")
    return Picture(
        figure,
        f"The posterior mean of each part of the signal, in trial "
        f"{run.trial_id(run.shown_trials[0])} and after any transform. With the channel's level "
        "and its noise, they add up to the data.",
    )
