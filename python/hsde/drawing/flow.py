"""The learned drift, with paths of the learned SDE."""

from itertools import combinations, cycle

import numpy as np
from matplotlib.colors import to_rgba_array

from .run import Floats, Run, floats
from .style import DATA, FORECAST, GREY, MODEL, OTHERS, Axes, Picture, label, panels, top_legend


def state_names(run: Run) -> list[str]:
    """A state that is simply a channel takes its name."""
    if run.state_names:
        return [label(name) for name in run.state_names]
    readout = run.results["model/observation"]
    if (
        run.has_counts
        or not np.array_equal(readout["matrix"][:].round(9), np.eye(run.states))
        or not np.allclose(readout["offset"][:] / run.results["internal/units/channel_scale"], 0)
    ):
        return [f"state {k + 1}" for k in range(run.states)]
    prefix = "" if run.transform == "none" else f"{run.transform} "
    return ["log " * int(run.log_scale[d]) + prefix + label(x) for d, x in enumerate(run.channels)]


def read_paths(run: Run) -> tuple[Floats, Floats]:
    """The times [T] and the states [N, T, K]; N is 0 if there are no paths."""
    if run.left_out("samples.h5"):
        return np.empty(0), np.empty((0, 0, run.states))
    with run.computed("samples.h5") as file:
        return file["time"][:], file["latent"][:]


def draw_paths(axes: Axes, paths: Floats) -> None:
    """Of [N, T, 2]."""
    for path, color in zip(paths, cycle((FORECAST, *OTHERS))):
        axes.plot(*path.T, color=color, lw=0.7, alpha=0.85)


def draw_visited(axes: Axes, visited: Floats) -> None:
    faint = float(np.clip(400 / len(visited), 0.2, 0.8))
    axes.plot(*visited.T, ".", color=MODEL, ms=4.5, mew=0, alpha=faint)


def frame(axes: Axes, points: Floats, names: list[str], margin: float = 0) -> None:
    low, high = points.min(axis=0), points.max(axis=0)
    low, high = low - margin * (high - low), high + margin * (high - low)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel=names[0], ylabel=names[1])


def draw_streamlines(axes: Axes, position: Floats, drift: Floats) -> None:
    side = round(len(position) ** 0.5)
    x, y = np.linspace(position[0], position[-1], side).T
    u, v = drift.reshape(side, side, 2).T
    axes.streamplot(x, y, u, v, color=GREY, linewidth=0.6, arrowsize=0.8, density=1.1)


def shade_uncertainty(axes: Axes, position: Floats, sd: Floats) -> None:
    """On a grid [M, 2], the drift's standard deviation [M, 2]."""
    side = round(len(position) ** 0.5)
    x, y, size = (a.reshape(side, side) for a in (*position.T, np.linalg.norm(sd, axis=1)))
    mesh = axes.pcolormesh(x, y, size, cmap="Oranges", norm="log", alpha=0.6, shading="gouraud")
    axes.figure.colorbar(mesh, ax=axes, label="standard deviation of the drift")


def draw_mean_arrows(axes: Axes, position: Floats, drift: Floats, sd: Floats) -> None:
    """In each cell of a grid that has any of the positions [M, 2], the mean of their drifts."""
    cells = 15
    count = np.histogram2d(position[:, 0], position[:, 1], cells)[0]
    x, y, u, v, doubt = (
        np.histogram2d(position[:, 0], position[:, 1], cells, weights=weights)[0][count > 0]
        / count[count > 0]
        for weights in (*position.T, *drift.T, np.linalg.norm(sd, axis=1))
    )
    width, height = np.ptp(position, axis=0)
    speed = np.hypot(u / width, v / height)
    usual = np.quantile(speed, 0.8)
    if usual > 0:
        duration = 1.1 / cells / np.maximum(speed, usual)
        arrows = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005, "zorder": 3}
        sureness = 1 - 0.85 * doubt / np.hypot(doubt, np.hypot(u, v) + 1e-300)
        colors = to_rgba_array([DATA] * len(x), sureness)
        axes.quiver(x, y, duration * u, duration * v, color=colors, **arrows)


def flow(run: Run) -> Picture:
    with run.computed("flow.h5") as file:
        visited, position, drift = (floats(file[n]) for n in ("visited", "position", "drift"))
        sd = np.nan_to_num(file["drift_sd"][:] if "drift_sd" in file else 0 * drift, posinf=0)
    time, paths = read_paths(run)
    names = state_names(run)

    if run.states == 1:
        figure, [[left, right]] = panels(1, 2, 2.8)
        left.axhline(0, color=GREY, lw=0.7)
        left.plot(position, drift, color=DATA)
        low, high = (drift + sign * 1.645 * sd for sign in (-1, 1))
        left.fill_between(position[:, 0], low[:, 0], high[:, 0], color=FORECAST, alpha=0.2, lw=0)
        left.plot(visited, 0 * visited, "|", color=MODEL, alpha=0.4)
        left.set(xlabel=names[0], ylabel="drift")
        draw_paths(right, np.stack(np.broadcast_arrays(time, paths[:, :, 0]), axis=-1))
        right.set(xlabel="time", ylabel=names[0])
        caption = "The drift against the state: it is stable where the curve falls through zero."
        shading = " The band holds 90% of the drifts that the data allow."
    elif run.states == 2:
        figure, [[left, right]] = panels(1, 2, 3.9)
        if sd.any():
            shade_uncertainty(left, position, sd)
        shading = " The darker the ground, the less is known of it."
        for axes in (left, right):
            draw_streamlines(axes, position, drift)
            frame(axes, position, names)
        draw_visited(left, visited)
        draw_paths(right, paths)
        caption = (
            "Grey lines follow the drift. Far from the blue points, the data say little of it."
        )
    else:
        widest = sorted(np.argsort(-visited.std(axis=0), kind="stable")[:3])
        figure, grid = panels(2, 3, 2.9)
        for (above, below), pair in zip(grid.T, np.array([*combinations(widest, 2)]), strict=True):
            draw_visited(above, visited[:, pair])
            draw_mean_arrows(above, position[:, pair], drift[:, pair], sd[:, pair])
            draw_paths(below, paths[:, :, pair])
            for axes in (above, below):
                frame(axes, visited[:, pair], [names[k] for k in pair], margin=0.15)
        shading = " The paler it is, the less is known of it."
        which = "states" if run.states == 3 else f"three of {run.states} states that vary most"
        caption = (
            f"Pairs of the {which}. An arrow is the mean drift of the posterior means near it, so "
            "it averages over the other states."
        )

    if sd.any():
        caption += shading
    figure.axes[0].plot([], [], ".", color=MODEL, label="posterior means")
    if len(paths):
        figure.axes[0].plot([], [], color=FORECAST, lw=0.7, label="simulated paths")
        caption += " The paths start from the initial law, and see no data."
    else:
        caption += f" The paths are left out. {run.left_out('samples.h5')}"
    if "data/input" in run.results:
        caption += " The drift is shown at the mean inputs."
    top_legend(figure)
    return Picture(figure, " ".join([caption, *run.notices("samples.h5")]))
