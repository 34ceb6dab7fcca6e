"""A noisy double well, and its exact likelihood by a filter on a grid."""

from pathlib import Path

import numpy as np
from exact import Array
from simulated import heun, write_table

TRUTH = np.array([0, 4, 0, -4.0])  # of 1, x, x^2 and x^3; the diffusion is 1
CUBIC = {"model.drift.kind": "polynomial", "model.drift.degree": 3}


def write_double_well(path: Path | str, gap: float, noise: float, rows: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    fine = int(np.ceil(gap / 0.1))
    states = heun(lambda x: 4 * x - 4 * x**3, np.ones((1, 1)), 1, gap / fine, rows * fine, random)
    write_table(path, ["y"], gap, states[:, ::fine] + noise * random.normal(size=(1, rows, 1)))


def exact_loss(point: Array, values: Array, gap: float) -> float:
    """-log p of a stationary series. `point` has the cubic, the diffusion and the noise."""
    grid, width = np.linspace(-2.2, 2.2, 221, retstep=True)
    diffusion, noise = point[4:]
    # A chain that jumps between neighbours, in detailed balance with the stationary law.
    log_root = np.polyval(np.polyint(point[3::-1]), grid) / diffusion**2
    root = np.exp(log_root - log_root.max())
    rate = diffusion**2 / (2 * width**2)
    neighbours = np.eye(len(grid), k=1) + np.eye(len(grid), k=-1)
    leaving = (neighbours * np.exp(neighbours * (log_root - log_root[:, None]))).sum(axis=1)
    rates, modes = np.linalg.eigh(rate * (neighbours - np.diag(leaving)))
    flow = (modes * np.exp(gap * rates)) @ modes.T
    # The filter's density over `root`, in which the flow is symmetric.
    state, loss = root / (root @ root), 0.0
    for weights in np.exp(-(((values[:, None] - grid) / noise) ** 2) / 2):
        state = state * weights / (noise * np.sqrt(2 * np.pi))
        loss -= np.log(state @ root)
        state = flow @ state / (state @ root)
    return float(loss)


def exact_fit(values: Array, gap: float, noise: float) -> tuple[Array, Array]:
    """The maximum of the likelihood and its standard errors, by Newton's method from the truth."""
    point = np.r_[TRUTH, 1, noise]
    steps = np.diag([0.01, 0.01, 0.01, 0.01, 0.002, 0.001])

    def slope(at: Array) -> Array:
        rises = [exact_loss(at + h, values, gap) - exact_loss(at - h, values, gap) for h in steps]
        return np.asarray(np.array(rises) / (2 * steps.diagonal()))

    for _ in range(30):
        gradient = slope(point)
        hessian = np.array([slope(point + h) - gradient for h in steps]) / steps.diagonal()[:, None]
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        covariance = axes / np.abs(curvatures) @ axes.T
        move = -covariance @ gradient
        while not exact_loss(point + move, values, gap) < exact_loss(point, values, gap) + 1e-6:
            move /= 2
        point = point + move
        if -gradient @ move < 1e-3:
            break
    return point, np.sqrt(covariance.diagonal())
