"""The loss against the step."""

import numpy as np

from .run import LeftOut, Run
from .style import MODEL, Picture, panels, top_legend


def training(run: Run) -> Picture:
    steps = np.flatnonzero(np.isfinite(run.losses))
    if len(steps) < 2:
        raise LeftOut("The run has no history.csv, or fewer than two steps.")
    figure, grid = panels(1, 2, 2.3)
    for axes, kept in zip(grid[0], (steps, steps[len(steps) // 2 :]), strict=True):
        axes.plot(kept + 1, run.losses[kept], color=MODEL, lw=0.5, alpha=0.35, label="each step")
        groups = np.array_split(kept, min(len(kept), 50))
        means = [run.losses[group].mean() for group in groups]
        axes.plot([group.mean() + 1 for group in groups], means, color=MODEL, label="local mean")
        axes.set(xlabel="step", ylabel="loss (nats)")
    # The first losses can be thousands of times the rest.
    low, high = run.losses[steps].min(), run.losses[steps[len(steps) // 50 :]].max()
    if high > low:
        grid[0, 0].set_ylim(low - 0.05 * (high - low), high + 0.1 * (high - low))
    grid[0, 0].set_title("all steps")
    grid[0, 1].set_title("the second half")
    top_legend(figure)
    return Picture(
        figure,
        "The loss that the optimiser saw, with the penalties of any weights. Under Adam it drops "
        "again late in training, as the learning rate falls.",
    )
