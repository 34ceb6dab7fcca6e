"""How each value falls within its prediction from the rows before it."""

from statistics import NormalDist

import numpy as np

from .run import Floats, LeftOut, Run
from .style import DATA, GREY, MODEL, Axes, Picture, name_some_channels, new_figure


def draw_histogram(axes: Axes, residuals: Floats) -> None:
    edges = np.linspace(-3, 3, 13)
    axes.hist(residuals, edges, density=True, color=MODEL, alpha=0.6, rwidth=0.94)
    z = np.linspace(-3, 3, 121)
    axes.plot(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), "--", color=DATA, lw=1)
    axes.set(title="distribution", xlabel="residual", ylabel="density")


def draw_memory(axes: Axes, residuals: Floats, trial: Floats) -> None:
    """Pooled over the channels of `residuals` [N, D], within trials."""
    for lag in range(1, 11):
        products = (residuals[lag:] * residuals[:-lag])[trial[lag:] == trial[:-lag]]
        if np.isfinite(products).any():
            axes.bar(lag, np.nanmean(products) / np.nanmean(residuals**2), color=MODEL, width=0.5)
    axes.axhline(0, ls="--", color=DATA, lw=1)
    reach = max(0.3, *np.abs(axes.get_ylim()))
    axes.set(title="autocorrelation", xlabel="lag in rows", xlim=(0, 11), ylim=(-reach, reach))


def draw_calibration(axes: Axes, levels: Floats) -> None:
    widths = np.linspace(0, 1, 21)
    held = [100 * np.mean(np.abs(2 * levels - 1) < width) for width in widths]
    axes.plot([0, 100], [0, 100], "--", color=DATA, lw=1)
    axes.plot(100 * widths, held, color=MODEL)
    axes.set(title="coverage", xlabel="central band (%)", ylabel="values in the band (%)")


def draw_by_channel(axes: Axes, levels: Floats, channels: list[str]) -> None:
    inside = np.sum(np.abs(2 * levels - 1) < 0.9, axis=0) / np.isfinite(levels).sum(axis=0)
    axes.axhline(90, ls="--", color=DATA, lw=1)
    axes.plot(100 * inside, "o", color=MODEL, ms=5 if len(channels) < 40 else 2.5)
    axes.set(title="coverage of each channel", ylabel="values in the 90% band (%)")
    axes.set(xlim=(-0.5, len(channels) - 0.5), ylim=(min(70, axes.get_ylim()[0]), 101))
    name_some_channels(axes.xaxis, channels, 8)
    if len(channels) > 3:
        for text in axes.get_xticklabels():
            text.set(rotation=30, ha="right", rotation_mode="anchor")


def draw_in_order(axes: Axes, residuals: Floats) -> None:
    rows, channels = np.nonzero(np.isfinite(residuals))
    every = np.random.default_rng(0).permutation(len(rows))[:3000]
    axes.plot(rows[every], residuals[rows, channels][every], ".", color=MODEL, ms=2.5, alpha=0.5)
    for z in NormalDist().inv_cdf(0.05), NormalDist().inv_cdf(0.95):
        axes.axhline(z, ls="--", color=DATA, lw=1)
    axes.axhline(0, color=GREY, lw=0.7)
    axes.set(title="in order", xlabel="row, trial after trial", ylabel="residual")


def normal_scores(levels: Floats) -> Floats:
    seen = np.isfinite(levels)
    scores = np.full_like(levels, np.nan)
    distinct, places = np.unique(levels[seen], return_inverse=True)
    scores[seen] = np.array([NormalDist().inv_cdf(level) for level in distinct])[places]
    return scores


def residuals(run: Run) -> Picture:
    with run.computed("residuals.h5") as file:
        levels, trial = file["level"][:], file["trial"][:]
    seen = np.isfinite(levels)
    if not seen.any():
        raise LeftOut("Every prediction diverged.")
    scores = normal_scores(levels)

    figure = new_figure(2, 2.3)
    cells = figure.add_gridspec(2, 6)
    draw_histogram(figure.add_subplot(cells[0, :2]), scores[seen])
    draw_memory(figure.add_subplot(cells[0, 2:4]), scores, trial)
    draw_calibration(figure.add_subplot(cells[0, 4:]), levels[seen])
    draw_in_order(figure.add_subplot(cells[1, :3]), scores)
    draw_by_channel(figure.add_subplot(cells[1, 3:]), levels, run.channels)
    return Picture(
        figure,
        f"Each of {len(levels):,} rows, from the start of the data, is predicted from the rows "
        "before it. A residual is the value's place in that prediction, on the scale of a standard "
        "normal; none can pass 2.9. Dashes show what a right model gives, up to chance. Coverage "
        "below them means bands that are too narrow.",
    )
