"""A noisy limit cycle, and a stored Gaussian process's posterior by the formulas of the docs."""

from pathlib import Path

import h5py
import numpy as np
from exact import Array
from simulated import heun, write_table


def cycle_drift(x: Array) -> Array:
    return np.asarray((1 - (x**2).sum(axis=-1, keepdims=True)) * x + 2 * x[..., ::-1] * [-1, 1])


def write_cycle(path: Path | str, noise: float, seed: int) -> Array:
    """Eight trials of 60 rows. Returns their states [rows, 2]."""
    random = np.random.default_rng(seed)
    states = heun(cycle_drift, random.normal(0, 0.6, (8, 2)), 0.2, 0.2, 60, random)
    write_table(path, ["x", "y"], 0.2, states + noise * random.normal(size=states.shape))
    return states.reshape(-1, 2)


def stored_process(run: Path | str, x: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of the drift at `x` [N, K]."""
    with h5py.File(Path(run, "results.h5")) as file:
        names = ("inducing_points", "length_scales", "amplitudes", "values", "covariance")
        z, lengths, amplitudes, values, covariance = (file["model/drift"][n][:] for n in names)

    def kernel(points: Array) -> Array:
        return np.asarray(np.exp(-(((z[:, None] - points) / lengths) ** 2).sum(axis=-1) / 2))

    a = np.linalg.solve(kernel(z) + 1e-7 * np.eye(len(z)), kernel(x))
    unexplained = np.outer(1 - (a * kernel(x)).sum(axis=0), amplitudes**2)
    return (values @ a).T, np.sqrt(unexplained + np.einsum("mn,kml,ln->nk", a, covariance, a))
