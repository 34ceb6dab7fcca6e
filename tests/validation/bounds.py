"""Whether every shipped model stays near its data in a long simulation."""

import os
import subprocess
import tomllib
from pathlib import Path

import h5py
import numpy as np
from bench import Bench, print_table
from exact import Array
from harness import INPUTS, PROGRAM
from simulated import heun

SPANS = 20
# The names under which other experiments fit the same decks.
RUNS = {"wake": "wake corrected", "rotifers": "rotifers corrected 0"}


def repeated_inputs(results: h5py.File, until: float) -> Path:
    """A table that repeats the recorded inputs, day by day, from the first row of the data."""
    knots, start = results["data/input_knots"][:], results["data/time"][0]
    days = np.arange(start, until + 2)
    recorded = start + (days - start) % np.ptp(results["data/time"])
    columns = [np.datetime64("1970-01-01") + days.astype(int)]
    for _, first, end in results["data/input_rows"]:
        time, value = knots[first:end].T
        columns.append(value[np.searchsorted(time, recorded, side="right") - 1])
    header = ",".join(["date", *results["data/input"].asstr()])
    lines = [header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]
    Path("inputs.csv").write_text("\n".join(lines))
    return Path("inputs.csv")


def deviations_from(values: Array, paths: Array) -> float:
    """NaN if a path has diverged. Constant channels have no variance, and are left out."""
    sd = np.nanstd(values, axis=0)
    distance = np.abs(paths - np.nanmean(values, axis=0))
    return float((distance[..., sd > 0] / sd[sd > 0]).max())


def farthest(bench: Bench, run: Path) -> float:
    """After any transform. Rates are taken as counts at the typical exposure."""
    with h5py.File(run / "results.h5") as results:
        deck = tomllib.loads(results["deck"][()].decode())
        values, time = results["data/values"][:], results["data/time"][:]
        span = np.ptp(time)
        driven = "input_knots" in results["data"]
        more = ["--inputs", repeated_inputs(results, time[0] + SPANS * span)] if driven else []
        paths = bench.sample(run, 256, SPANS * span, span / 50, *more)
        if deck["model"]["observation"]["kind"] == "poisson":
            paths *= results["model/observation/exposure"][()]
    paths = np.log(paths) if deck["data"]["transform"] == "log" else paths
    return deviations_from(values, paths)


def farthest_of_own_drift() -> float:
    """`hsde sample` does not know the example's drift, so it is simulated here."""
    example = [PROGRAM.with_name("own_drift"), INPUTS / "data/predator_prey.csv", Path("own.run")]
    subprocess.run(example, check=True, capture_output=True)
    with h5py.File("own.run/results.h5") as results:
        model, values = results["model"], results["data/values"][:]
        capacity, attack, death = (model["drift"][k][()] for k in ("capacity", "attack", "death"))

        def drift(state: Array) -> Array:
            n, p = np.exp(state).T
            eaten = attack / (1 + n)
            return np.stack([1 - n / capacity - eaten * p, eaten * n - death], axis=1)

        random = np.random.default_rng(0)
        initial = model["initial"]
        first = random.multivariate_normal(initial["mean"][:], initial["covariance"][:], 256)
        diffusion, span = np.diag(model["diffusion/scale"][:]), np.ptp(results["data/time"])
    return deviations_from(values, heun(drift, first, diffusion, span / 50, 50 * SPANS + 1, random))


def bounds(bench: Bench) -> None:
    """Of each model with a learned drift that is not the paper's plain network."""
    distances = {}
    for path in sorted(INPUTS.glob("*.toml")):
        deck = tomllib.loads(path.read_text())
        model = deck.get("model", {})
        if "drift" in model.get("fixed", []) or model.get("drift", {}).get("kind") == "mlp":
            continue
        if deck["data"]["path"].startswith("$HSDE_DATA_DIR") and "HSDE_DATA_DIR" not in os.environ:
            print(f"Skipped {path.name}: HSDE_DATA_DIR is not set\n")
            continue
        distances[path.name] = farthest(bench, bench.fit(path.stem, RUNS.get(path.stem, path.stem)))
    distances["own_drift"] = farthest_of_own_drift()
    for name, distance in distances.items():
        bench.expect(distance <= 10, f"the bounds of {name}")
    rows = [[f"`{name}`", f"{distance:.1f}"] for name, distance in distances.items()]
    print_table(["Model", "Farthest, in standard deviations"], rows)
