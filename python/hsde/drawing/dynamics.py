"""The eigenvalues of the fixed points, and frequency against amplitude."""

import json
from typing import Any

import numpy as np

from .run import LeftOut, Run, floats
from .style import DATA, FORECAST, GREY, MODEL, OTHERS, Axes, Picture, label, panels

COLOURS = (MODEL, FORECAST, *OTHERS)


def draw_eigenvalues(axes: Axes, points: list[dict[str, Any]]) -> None:
    for colour, point in zip(COLOURS, points, strict=False):
        place = ", ".join(f"{value:.3g}" for value in floats(point["signal"][:3]))
        more = ", …" if len(point["signal"]) > 3 else ""
        axes.plot(*floats(point["eigenvalues"]).T, "o", color=colour, label=f"at {place}{more}")
    axes.axvline(0, color=GREY, lw=0.7)
    axes.set(title="eigenvalues of the fixed points", xlabel="growth rate", ylabel="angular speed")
    axes.legend()


def draw_turns(axes: Axes, run: Run, analysis: dict[str, Any]) -> None:
    channel = run.shown_channels[0]

    def curve(turns: list[dict[str, Any]]) -> tuple[list[float], list[float]]:
        return [t["amplitude"][channel] for t in turns], [2 * np.pi / t["period"] for t in turns]

    for colour, point in zip(COLOURS, analysis["fixed_points"], strict=False):
        axes.plot(*curve(point["turns"]), ".-", color=colour)
    axes.plot(*curve(analysis["cycles"]), "o", color=DATA, mfc="white")
    axes.set(title="frequency against amplitude", ylabel="angular speed")
    axes.set_xlabel(f"amplitude of {label(run.channels[channel])}")


def dynamics(run: Run) -> Picture:
    if reason := run.left_out("analysis.json"):
        raise LeftOut(reason)
    analysis = json.loads(run.computed_text("analysis.json"))
    points, cycles = analysis["fixed_points"], analysis["cycles"]
    oscillates = bool(cycles) or any(point["turns"] for point in points)
    if not points and not oscillates:
        raise LeftOut
    figure, grid = panels(1, bool(points) + oscillates, 3)
    caption = "Of the drift alone, without noise."
    if points:
        draw_eigenvalues(grid[0, 0], points)
        caption += " A fixed point is stable if all its eigenvalues lie left of the line."
    if oscillates:
        draw_turns(grid[0, -1], run, analysis)
        caption += " Each dot is a turn of a spiral about a fixed point, and each ring a cycle."
    for cycle in cycles[:3]:
        caption += f" A cycle has the period {cycle['period']:.5g}."
    if (exponent := analysis["lyapunov_exponent"]) is not None:
        caption += f" The largest Lyapunov exponent is {exponent:.2g}."
    return Picture(figure, caption)
