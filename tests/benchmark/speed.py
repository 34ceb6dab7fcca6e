"""Times a training step beside baseline.py, and prints the tables of docs/performance.md.

Source jobs/local_env.sh first, and leave the machine idle. It exits 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

HERE = Path(__file__).resolve().parent
INPUTS = HERE.parents[1] / "inputs"
PROGRAM = Path(os.environ.get("HSDE_PROGRAM", HERE.parents[1] / "build/bin/hsde")).resolve()

OUT_OF_TIME = 75


@dataclass
class Shape:
    """Each element takes one time, one Jacobian and one antithetic pair of states in a step."""

    dim: int
    trials: int
    elements: int
    degree: int
    drift: str
    covariance: str = "full"


SHAPES = {
    "lorenz": Shape(4, 1024, 20, 4, '{kind="mlp", hidden=[100], activation="softplus"}'),
    "wake": Shape(38, 1, 650, 2, '{kind="mlp", hidden=[100, 100], activation="tanh"}'),
    "K = 256": Shape(256, 1, 1999, 2, "{hidden=[192]}", "diagonal"),
}
LEAST_RATIOS = {
    ("lorenz", "double"): 12,
    ("lorenz", "single"): 25,
    ("wake", "double"): 6,
    ("wake", "single"): 5,
}


class Cost(NamedTuple):
    seconds: float  # from start to exit
    mebibytes: float  # the peak resident memory of the fullest rank


def run(
    *words: object, ranks: int = 2, settings: Mapping[str, object] = {}, program: Path = PROGRAM
) -> Cost:
    """Runs a command into the folder `run`."""
    shutil.rmtree("run", ignore_errors=True)
    line = ["mpirun", "-n", str(ranks), str(program), *map(str, words), "--out", "run"]
    line += [f"--set={k}={v}" for k, v in settings.items()]
    start = time.monotonic()
    with Path("log").open("w") as log, subprocess.Popen(line, stdout=log, stderr=log) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, OUT_OF_TIME):
        sys.exit(Path("log").read_text())
    return Cost(time.monotonic() - start, usage.ru_maxrss / 1024)


def median_step() -> float:
    seconds = np.loadtxt("run/history.csv", delimiter=",", skiprows=1)[:, 1]
    return float(np.median(np.diff(seconds)[2:]))


def nelbo_a_trial() -> float:
    summary = json.loads(Path("run/summary.json").read_text())
    return float(summary["nelbo"] / summary["trials"])


def baseline(python: str, shape: str, precision: str) -> float:
    return float(subprocess.check_output([python, HERE / "baseline.py", shape, precision]))


def product_rate(precision: str) -> float:
    """GFLOP/s of NumPy's BLAS, on one core."""
    a = np.ones((600, 600), np.float64 if precision == "double" else np.float32)
    return float(2 * 600**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=20)) / 1e9)


def fit_noise(
    shape: Shape, precision: str, ranks: int, seconds: float, program: Path = PROGRAM
) -> Cost:
    """The values do not matter to the cost. A fit that is stopped spares its long last estimate."""
    rows = shape.trials * (shape.elements + 1)
    with h5py.File("data.h5", "w") as file:
        file["trial"], file["time"] = np.divmod(np.arange(rows), shape.elements + 1)
        file["values"] = np.random.default_rng(0).normal(size=(rows, shape.dim))
    settings = {
        "model.latent_dim": shape.dim,
        "model.drift": shape.drift,
        "model.observation.noise": 0.3,
        "model.fixed": '["observation"]',
        "posterior.degree": shape.degree,
        "posterior.covariance": shape.covariance,
        "train.samples": 1,
        "train.steps": 100_000,
        "train.learning_rate": 0.01,
        "train.precision": precision,
    }
    return run(
        "fit", "data.h5", "--max-time", seconds, ranks=ranks, settings=settings, program=program
    )


def microseconds(shape: Shape, precision: str, ranks: int) -> float:
    """The median wall time of a step, for each sample."""
    fit_noise(shape, precision, ranks, 6)
    return 1e6 * median_step() / (shape.trials * shape.elements)


def against_baseline(python: str, repeats: int) -> bool:
    print("| Shape | Precision | Baseline | 2 ranks | Ratio | 1 rank | Speed-up | BLAS |")
    print("|---|---|---|---|---|---|---|---|")
    met = True
    for (name, precision), least in LEAST_RATIOS.items():
        jax = baseline(python, name, precision)
        pairs = [[microseconds(SHAPES[name], precision, n) for n in (1, 2)] for _ in range(repeats)]
        one, two = (statistics.median(times) for times in zip(*pairs, strict=True))
        met &= jax / two >= least and (precision == "single" or one / two >= 1.8)
        figures = " | ".join(f"{x:.4g}" for x in (jax, two, jax / two, one, one / two))
        print(f"| `{name}` | {precision} | {figures} | {product_rate(precision):.0f} |", flush=True)
    return met


def against_dimension(rows: int) -> bool:
    print("| K | A step, s | Peak MiB a rank |\n|---|---|---|")
    steps = []
    for dim in (128, 256):
        shape = replace(SHAPES["K = 256"], dim=dim, elements=rows - 1)
        cost = fit_noise(shape, "double", 2, 4 + rows * dim / 12_000)
        steps.append(median_step())
        print(f"| {dim} | {steps[-1]:.2f} | {cost.mebibytes:.0f} |", flush=True)
    return steps[1] / steps[0] <= 5 and 2 * cost.mebibytes <= 4096


def steps_beside_release(release: Path, repeats: int) -> bool:
    """The programs take turns. A busy neighbour slows a whole turn, so the fastest ones count."""
    print("| Shape | 0.1.0 | This | Ratio | Of the median turns |\n|---|---|---|---|---|")
    met = True
    for name, elements, seconds, turns, least in (
        ("wake", 650, 3, 4 * repeats, 1.3),
        ("K = 256", 400, 24, repeats, 2),
    ):
        times = np.empty((turns, 2))
        for turn, which in np.ndindex(times.shape):
            shape = replace(SHAPES[name], elements=elements)
            fit_noise(shape, "double", 2, seconds, (release, PROGRAM)[which])
            times[turn, which] = 1e6 * median_step() / elements
        old, new = times.min(axis=0)
        met &= old / new >= least
        usual = np.divide(*np.median(times, axis=0))
        print(f"| {name} | {old:.0f} | {new:.0f} | {old / new:.2f} | {usual:.2f} |", flush=True)
    return met


def to_targets(python: str) -> bool:
    """The limits are for a machine on which the baseline's `lorenz double` takes 26 us."""
    scale = baseline(python, "lorenz", "double") / 26
    print("| Task | Measured | Limit here | nELBO a trial |")
    print("|---|---|---|---|")
    met = []

    def row(task: str, value: float, limit: float, unit: str, most: float | None = None) -> None:
        nelbo = "" if most is None else f"{nelbo_a_trial():.2f} (at most {most:.2f})"
        met.append(value <= limit * scale and (most is None or nelbo_a_trial() <= most))
        print(f"| {task} | {value:.1f} {unit} | {limit * scale:.1f} {unit} | {nelbo} |", flush=True)

    for precision, limit in (("double", 130), ("single", 65)):
        settings = {"batch": 1, "samples": 1, "steps": 20, "precision": precision}
        run(
            "fit",
            INPUTS / "lorenz_amortized.toml",
            settings={f"train.{k}": v for k, v in settings.items()},
        )
        row(f"a full amortised step, {precision}", 1e3 * median_step(), limit, "ms")
    row("`lorenz_fast.toml`", run("fit", INPUTS / "lorenz_fast.toml").seconds, 25, "s", 50)
    row("`lorenz.toml`", run("fit", INPUTS / "lorenz.toml").seconds, 120, "s", 44.5)

    infer = ("infer", Path("run").rename("model"), "--data", INPUTS / "data/lorenz/test.csv")
    run(*infer, settings={"train.optimizer": "adam", "train.steps": 20000})
    longer = nelbo_a_trial()
    row("`infer`, against 20,000 steps of Adam", run(*infer).seconds, 5, "s", longer + 0.2)
    return all(met)


def shortcuts() -> bool:
    """Learns the model cheaply, and then finds the posterior of all trials under it."""
    print("| Model from | Fit, s | `infer`, s | nELBO a trial |\n|---|---|---|---|")
    ways: dict[str, dict[str, object]] = {
        "all trials": {},
        "a quarter of the trials": {"data.holdout_trials": 0.75},
        "an eighth of the trials": {"data.holdout_trials": 0.875},
        "elements of degree 2": {"posterior.degree": 2},
        "elements of degree 3": {"posterior.degree": 3},
    }
    for n, (name, settings) in enumerate(ways.items()):
        brief: dict[str, object] = {"train.steps": 700, "posterior.degree": 4, **settings}
        fit = run("fit", INPUTS / "lorenz_fast.toml", settings=brief)
        infer = ("infer", Path("run").rename(f"way{n}"), "--data", INPUTS / "data/lorenz/train.csv")
        seconds = run(*infer, settings={"posterior.degree": 4}).seconds
        print(f"| {name} | {fit.seconds:.1f} | {seconds:.1f} | {nelbo_a_trial():.2f} |", flush=True)
    return True


def against_release(release: Path) -> bool:
    print("| Program | Deck | Seconds | nELBO a trial |\n|---|---|---|---|")
    figures = []
    for name, program in (("0.1.0", release), ("this", PROGRAM)):
        for deck in ("lorenz.toml", "lorenz_fast.toml"):
            seconds = run("fit", INPUTS / deck, program=program).seconds
            figures.append((seconds, nelbo_a_trial()))
            print(f"| {name} | `{deck}` | {seconds:.0f} | {nelbo_a_trial():.2f} |", flush=True)
    return figures[-1][0] <= figures[0][0] / 3 and figures[-1][1] <= 43


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="the tables to make (default: all that can be)")
    parser.add_argument("--jax", help="a Python with JAX and Optax (see baseline.py)")
    parser.add_argument("--release", type=Path, help="the program of hsde 0.1.0")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing of a step")
    parser.add_argument("--rows", type=int, default=2000, help="of the data of `dimension`")
    arguments = parser.parse_args()
    parts: dict[str, Callable[[], bool]] = {
        "dimension": lambda: against_dimension(arguments.rows),
        "shortcuts": shortcuts,
    }
    if arguments.jax:
        python = os.path.abspath(arguments.jax)
        parts["step"] = lambda: against_baseline(python, arguments.repeats)
        parts["targets"] = lambda: to_targets(python)
    if arguments.release:
        release = arguments.release.resolve()
        parts["states"] = lambda: steps_beside_release(release, arguments.repeats)
        parts["release"] = lambda: against_release(release)
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"{unknown.pop()} is no part, or needs --jax or --release")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        met = True
        for name in arguments.parts or parts:
            met &= parts[name]()
            print()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
