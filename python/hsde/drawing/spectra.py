"""The second moments of the data, beside those of the model's simulations."""

import numpy as np

from .run import Run, floats
from .style import DATA, GREY, MODEL, Axes, Picture, label, share_shown, top_legend, wrapped_panels


def compare(run: Run, moment: str, against: str, caption: str) -> tuple[Picture, list[Axes]]:
    spectra = run.scored("spectra")
    figure, panels = wrapped_panels(len(run.shown_channels), 2.1)
    for axes, channel in zip(panels, run.shown_channels, strict=True):
        for source, color, dashes in (("data", DATA, "-"), ("model", MODEL, "--")):
            values = floats(spectra[source][moment][channel])
            known = np.isfinite(values)
            axes.plot(floats(spectra[against])[known], values[known], dashes, c=color, label=source)
        axes.set(title=label(run.channels[channel]), xlabel=against)
    panels[0].set_ylabel(moment)
    top_legend(figure)
    caption += share_shown(len(panels), len(run.channels), "channel")
    return Picture(figure, caption), panels


def autocorrelation(run: Run) -> Picture:
    picture, panels = compare(
        run,
        "autocorrelation",
        "lag",
        "The model is simulated at the data's times, with its noise. At long lags the data's curve "
        "rests on few independent pairs, and wanders by chance.",
    )
    for axes in panels:
        axes.axhline(0, color=GREY, lw=0.7, zorder=0)
    return picture


def spectrum(run: Run) -> Picture:
    picture, panels = compare(
        run,
        "spectrum",
        "frequency",
        "Power against cycles for a unit of time, by one estimator for both. A level floor on the "
        "right is the noise.",
    )
    for axes in panels:
        power = np.concatenate([line.get_ydata() for line in axes.lines])
        if (power > 0).any():  # the estimator sets negative values to 0
            axes.set_yscale("log", nonpositive="mask")
            low, high = axes.get_ylim()
            axes.set_ylim(min(low, high / 30), high)
    return picture
