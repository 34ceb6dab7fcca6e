"""The paper's tables for the stochastic Lorenz system, and the bands of a Gaussian process."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
from bench import UNREFINED, Bench, nelbo_a_trial, print_table
from cycle_drift import cycle_drift, stored_process, write_cycle
from exact import Array
from harness import INPUTS, MPIRUN, PROGRAM, summary

STEP = 0.05  # between the records of paths, which last 5
DECKS = {
    "Helmholtz-SDE": "lorenz",
    "Helmholtz-SDE, amortised": "lorenz_amortized",
    "SDE Matching": "lorenz_sde_matching",
    "SVISE": "lorenz_svise",
    "SING": "lorenz_gp",
    "Latent SDE": "lorenz_simulated",
}


def true_paths(bench: Bench, seed: int) -> Array:
    folder = f"lorenz_paths_{seed}"
    bench.run("simulate", "lorenz", "--observations", 101, "--seed", seed, "--out", folder)
    with h5py.File(f"{folder}/truth.h5") as file:
        return np.asarray(file["values"]).reshape(-1, 101, 3)


def marginal_error(paths: Array, truth: Array) -> float:
    """KL(true || learned) between kernel density estimates, averaged over times 0.5, 1, ..., 5."""

    def log_density(points: Array, centres: Array, width: Array) -> Array:
        exponents = -(((points[:, None] - centres) / width) ** 2).sum(axis=-1) / 2
        return np.asarray(np.logaddexp.reduce(exponents, axis=1) - np.log(len(centres)))

    half = len(truth) // 2
    divergences = []
    for n in range(10, truth.shape[1], 10):
        width = truth[:, n].std(axis=0) * half ** (-1 / 7)  # Scott's rule
        points = truth[half:, n]
        own, other = (log_density(points, x[:half, n], width) for x in (truth, paths))
        divergences.append(np.mean(own - other))
    return float(np.mean(divergences))


def correlation_error(paths: Array, truth: Array) -> float:
    """The Frobenius distance between lagged correlation matrices, averaged over lags 0 to 2."""

    def correlations(x: Array) -> Array:
        z = (x - x.mean(axis=(0, 1))) / x.std(axis=(0, 1))
        pairs = [
            (z[:, : z.shape[1] - n].reshape(-1, 3), z[:, n:].reshape(-1, 3)) for n in range(41)
        ]
        return np.array([now.T @ later / len(now) for now, later in pairs])

    return float(np.linalg.norm(correlations(paths) - correlations(truth), axis=(1, 2)).mean())


def lorenz(bench: Bench) -> None:
    run = bench.fit("lorenz", "lorenz")
    test = INPUTS / "data/lorenz/test.csv"
    bench.run("infer", run, "--data", test)
    scores = bench.evaluate(run, "--data", test, "--skip", "nelbo,forecast,spectra")
    train, held_out = nelbo_a_trial(run), nelbo_a_trial(run / "infer")
    bench.expect(train <= 44.5 and held_out <= 45, "Lorenz, by elements")
    nll = scores["heldout_nll"] / scores["trials"]
    print_table(
        ["nELBO, `train.csv`", "nELBO, `test.csv`", "-log p(y), `test.csv`"],
        [[f"{train:.2f}", f"{held_out:.2f}", f"{nll:.2f}"]],
    )


def seconds_to_reach(run: Path, nelbo: float) -> str:
    """Until the mean loss of the last 50 steps is first below `nelbo` a trial."""
    _, seconds, loss = np.loadtxt(run / "history.csv", delimiter=",", skiprows=1).T
    below = np.convolve(loss, np.ones(50) / 50, "valid") < nelbo * summary(run)["trials"]
    return f"{seconds[49 + below.argmax()]:.0f}" if below.any() else "never"


def methods(bench: Bench) -> None:
    truth = true_paths(bench, 1)
    runs = {name: bench.fit(deck, f"{deck} unrefined", UNREFINED) for name, deck in DECKS.items()}
    _, amortised, matching, svise, process, simulated = map(nelbo_a_trial, runs.values())
    bench.expect(amortised <= 48.5 and min(matching, svise) >= amortised + 10, "Lorenz, amortised")
    bench.expect(process < 47 and simulated < 62.4, "Lorenz, a process and simulated paths")

    def errors(paths: Array) -> list[str]:
        return [f"{error(paths, truth):.3f}" for error in (marginal_error, correlation_error)]

    def row(name: str, run: Path) -> list[str]:
        test = INPUTS / "data/lorenz/test.csv"
        scores = bench.evaluate(run, "--data", test, "--skip", "nelbo,forecast,spectra")
        return [
            name,
            f"{nelbo_a_trial(run):.2f}",
            f"{scores['heldout_nll'] / scores['trials']:.2f}",
            seconds_to_reach(run, 50),
            f"{summary(run)['seconds']:.0f}",
            *errors(bench.sample(run, len(truth), 5, STEP)),
        ]

    rows = [row(name, run) for name, run in runs.items()]
    rows.append(["the true system, drawn again", "", "", "", "", *errors(true_paths(bench, 2))])
    header = ["Method", "nELBO", "Held out", "Seconds to 50", "In all"]
    print_table([*header, "Marginal error", "Correlation error"], rows)


def drift_bands(bench: Bench) -> None:
    rows = []
    for noise in (0.05, 0.2):
        held, near, far = [], [], []
        for seed in range(10, 20):
            states = write_cycle("cycle.csv", noise, seed)
            run = bench.fit(Path("cycle.csv"), f"cycle {noise} {seed}", {"model.drift.kind": "gp"})
            mean, sd = stored_process(run, states)
            held.append(np.mean(np.abs(mean - cycle_drift(states)) < 1.645 * sd))
            near.append(np.median(sd))
            outside = 2.5 * states / np.linalg.norm(states, axis=1, keepdims=True)
            far.append(np.median(stored_process(run, outside)[1]))
        bench.expect(0.85 < np.mean(held) < 0.97, f"the bands of a process, under noise {noise}")
        rows.append([noise, f"{np.mean(held):.0%}", f"{np.mean(near):.2f}", f"{np.mean(far):.2f}"])
    print_table(["Noise", "In the 90% band", "Its sd at the states", "At radius 2.5"], rows)


def degrees(bench: Bench) -> None:
    runs = []
    for degree in range(4):
        settings = {
            "data.holdout_trials": 0.875,
            "correction.degree": degree,
            "correction.stein_order": 2,
            **UNREFINED,
        }
        runs.append(bench.fit("lorenz", f"degree {degree}", settings))
    print_table(["Degree", "nELBO"], [[n, f"{nelbo_a_trial(r):.2f}"] for n, r in enumerate(runs)])
    program = PROGRAM.with_name("hsde_estimators")
    subprocess.run([*MPIRUN, "-n", str(bench.ranks), program, runs[2]], check=True)
