"""Data from known systems, simulated by other means than the program's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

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


def runge_kutta(drift: Callable[[Array], Array], first: Array, gap: float, rows: int) -> Array:
    """The same without noise, all but exactly."""
    step = gap / 10
    states = [first]
    x = first
    for _ in range(rows - 1):
        for _ in range(10):
            a = drift(x)
            b = drift(x + step / 2 * a)
            c = drift(x + step / 2 * b)
            x = x + step / 6 * (a + 2 * b + 2 * c + drift(x + step * c))
        states.append(x)
    return np.stack(states, axis=1)


def lorenz_drift(state: Array) -> Array:
    x, y, z = state.T
    return np.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], axis=1)


def exact_flow(name: str, trials: int, random: np.random.Generator) -> Array:
    """The channels [trials, rows, D] of a textbook system, from random starts."""

    def planar(drift: Callable[[Any], Any], first: Array, gap: float, rows: int) -> Array:
        """The state is one complex number."""
        return runge_kutta(drift, first * np.exp(2j * np.pi * random.random(trials)), gap, rows)

    if name == "Lorenz":
        return runge_kutta(lorenz_drift, random.normal(size=(trials, 3)), 0.01, 4000)[:, 3000:]
    if name == "Stuart-Landau":
        radius = np.exp(random.uniform(-3.3, -0.5, trials))
        z = planar(lambda z: (0.1 + 1j - (0.025 + 0.05j) * abs(z) ** 2) * z, radius, 0.1, 700)
        return np.dstack([abs(z) ** 2 / 9, z.imag, (z**2).real / 9, z.real, (z**2).imag / 9])
    if name == "van der Pol":
        radius = random.rayleigh(size=trials)
        z = planar(lambda z: -1j * z + 0.7j * (1 - z.real**2) * z.imag, radius, 0.05, 900)
    else:  # Duffing
        radius = random.uniform(0.8, 1.5, trials)
        z = planar(lambda z: -1j * (z + 0.06 * z.imag + 0.5 * z.real**3), radius, 0.1, 900)
    return np.stack([z.real, z.imag], axis=2)


def write_table(path: Path | str, names: list[str], gap: float, values: Array) -> None:
    """`values` is [trials, rows, D]."""
    trial, row = np.indices(values.shape[:2]).reshape(2, -1)
    table = np.c_[trial, row * gap, values.reshape(len(row), -1)]
    header = ",".join(["trial", "time", *names])
    np.savetxt(path, table, fmt="%.14g", delimiter=",", header=header, comments="")


def write_lorenz(path: Path | str, trials: int, rows: int, seed: int, diffusion: float = 2) -> None:
    """Seen every 0.05, through noise of a tenth of each state's spread."""
    random = np.random.default_rng(seed)
    first = random.normal([0, 0, 25], 8, (trials, 3))
    states = heun(lorenz_drift, first, diffusion, 0.05, rows + 40, random)[:, 40:]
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
