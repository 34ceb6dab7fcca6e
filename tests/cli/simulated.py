"""Data from known systems, simulated by other means than the program's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from exact import Array

LORENZ = {
    ("x", "x"): -10,
    ("x", "y"): 10,
    ("y", "x"): 28,
    ("y", "y"): -1,
    ("y", "x*z"): -1,
    ("z", "z"): -8 / 3,
    ("z", "x*y"): 1,
}


def heun(
    drift: Callable[[Array], Array],
    first: Array,
    diffusion: float | Array,
    gap: float,
    rows: int,
    random: np.random.Generator,
) -> Array:
    """The states [trials, rows, K] from `first` [trials, K], in 25 steps a gap."""
    step = gap / 25
    states = [first]
    x = first
    for _ in range(rows - 1):
        for _ in range(25):
            shock = diffusion * np.sqrt(step) * random.normal(size=x.shape)
            slope = drift(x)
            x = x + shock + step * (slope + drift(x + shock + step * slope)) / 2
        states.append(x)
    return np.stack(states, axis=1)


def write_table(path: Path | str, names: list[str], gap: float, values: Array) -> None:
    """`values` is [trials, rows, D]."""
    trial, row = np.indices(values.shape[:2]).reshape(2, -1)
    table = np.c_[trial, row * gap, values.reshape(len(row), -1)]
    header = ",".join(["trial", "time", *names])
    np.savetxt(path, table, fmt="%.10g", delimiter=",", header=header, comments="")


def write_lorenz(path: Path | str, trials: int, rows: int, seed: int, diffusion: float = 2) -> None:
    """Seen every 0.05, through noise of a tenth of each state's spread."""

    def drift(state: Array) -> Array:
        x, y, z = state.T
        return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], axis=1)

    random = np.random.default_rng(seed)
    first = random.normal([0, 0, 25], 8, (trials, 3))
    states = heun(drift, first, diffusion, 0.05, rows + 40, random)[:, 40:]
    noise = 0.1 * states.std(axis=(0, 1)) * random.normal(size=states.shape)
    write_table(path, ["x", "y", "z"], 0.05, states + noise)


def write_spike_counts(
    path: Path | str, trials: int, rows: int, seed: int, neurons: int = 50
) -> Array:
    """Neurons of about 5 Hz on a limit cycle of 1 Hz, in bins of 50 ms. Returns the states."""

    def drift(state: Array) -> Array:
        growth = 4 * (1 - (state**2).sum(axis=1, keepdims=True))
        return np.asarray(growth * state + 2 * np.pi * state[:, ::-1] * [-1, 1])

    random = np.random.default_rng(seed)
    states = heun(drift, random.normal(0, 0.7, (trials, 2)), 0.3, 0.05, rows, random)
    log_rates = states @ random.normal(0, 0.7, (2, neurons)) + random.normal(
        np.log(5), 0.5, neurons
    )
    counts = random.poisson(0.05 * np.exp(log_rates)).astype(float)
    write_table(path, [f"n{d}" for d in range(neurons)], 0.05, counts)
    return states


def explained_variance(estimates: Array, truth: Array) -> float:
    """R^2 of the worst state [rows, K], after the best affine map."""
    design = np.c_[estimates, np.ones(len(estimates))]
    residual = truth - design @ np.linalg.lstsq(design, truth, rcond=None)[0]
    return float((1 - residual.var(axis=0) / truth.var(axis=0)).min())
