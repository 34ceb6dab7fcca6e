"""What the pictures have in common."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Axes = Any  # Debian's matplotlib has no types

# Okabe and Ito's colours, which colour-blind readers can tell apart.
DATA, MODEL, FORECAST, GREY = "#222222", "#0072b2", "#d55e00", "#999999"
OTHERS = ("#009e73", "#e69f00", "#cc79a7", "#56b4e9")

WIDTH = 10.0  # inches

SETTINGS = {
    "axes.formatter.limits": (-3, 7),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "date.converter": "concise",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "savefig.dpi": 130,
}


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str


def new_figure(rows: int, height: float) -> Figure:
    """With room for `rows` of panels, each `height` inches high."""
    return Figure(figsize=(WIDTH, rows * height + 0.7), layout="constrained")


def panels(rows: int, columns: int, height: float, **options: object) -> tuple[Figure, Any]:
    """A figure, and its axes [rows, columns]."""
    figure = new_figure(rows, height)
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def wrapped_panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """The same for `count` axes, in rows of up to three."""
    columns = 2 if count == 4 else min(count, 3)
    figure, grid = panels(math.ceil(count / columns), columns, height)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def label(name: str, room: int = 32) -> str:
    """A user's name, cut to fit, and such that matplotlib will not take it for mathematics."""
    if len(name) > room:
        name = f"{name[: room // 2]}…{name[-(room // 2 - 1) :]}"
    return name.replace("$", r"\$")


def name_some_channels(axis: Any, channels: list[str], most: int) -> None:
    places = np.unique(np.linspace(0, len(channels) - 1, most).round().astype(int))
    axis.set_ticks(places, [label(channels[d], 14) for d in places])


def top_legend(figure: Figure) -> None:
    """One legend above the panels, of all that they name."""
    entries: dict[str, object] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    figure.get_layout_engine().set(rect=(0, 0, 1, 1 - 0.3 / figure.get_figheight()))
    figure.legend(entries.values(), entries.keys(), loc="upper center", ncols=6, borderaxespad=0.1)


def share_shown(shown: int, total: int, noun: str) -> str:
    """A sentence, if some are not shown."""
    return f" Shown: {shown} of {total:,} {noun}s; choose with --{noun}." if shown < total else ""
