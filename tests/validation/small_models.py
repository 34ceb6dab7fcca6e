"""Exact answers, and the rotifers."""

from pathlib import Path

import numpy as np
from bench import METHODS, UNREFINED, Bench, print_table
from cycles import period_and_lag
from exact import Spiral, read_trials
from harness import INPUTS, public_data, summary


def gap_a_trial(run: Path, data: Path, model: Spiral) -> tuple[float, float]:
    """Kalman's -log p(y) of all trials, and the nELBO's excess over it for one."""
    exact = sum(model.filter(*trial)[0].sum() for trial in read_trials(data))
    return exact, (summary(run)["nelbo"] - exact) / summary(run)["trials"]


def spiral(bench: Bench) -> None:
    rows = []
    for data in sorted((INPUTS / "data/ou_spiral").iterdir()):
        noise = float(data.stem.split("_")[1])
        run = bench.fit(
            "ou_spiral", data.stem, {"data.path": data, "model.observation.noise": noise}
        )
        exact, gap = gap_a_trial(run, data, Spiral(noise))
        error = summary(run)["nelbo_se"] / summary(run)["trials"]
        bench.expect(abs(gap) <= 1e-4 + 2 * error, f"the gap on {data.name}")
        rows.append([f"`{data.name}`", f"{exact:.6f}", f"{gap:+.5f}", f"{error:.5f}"])
    print_table(["File", "Kalman, all trials", "Gap a trial", "Standard error"], rows)

    rows = []
    for turns in (0, 0.25, 0.5, 1):
        rate = 2 * np.pi * turns
        bench.run("simulate", "ou_spiral", "--rotation", rate, "--out", f"spiral_{turns}")
        data = Path(f"spiral_{turns}/data.csv")
        given = {"data.path": data, "model.drift.matrix": [[-0.2, -rate], [rate, -0.2]]}
        rows.append([f"{rate:.2f}"])
        for method, settings in METHODS.items():
            run = bench.fit("ou_spiral", f"spiral {turns} {method}", {**given, **settings})
            rows[-1].append(f"{gap_a_trial(run, data, Spiral(0.3, rate))[1]:.4f}")
    print_table(["Rotation rate", *METHODS], rows)


def nile(bench: Bench) -> None:
    fit = summary(bench.fit("nile", "nile", {"data.path": public_data("nile.csv")}))
    rows = []
    for name, published in (("noise", 15099), ("diffusion", 1469.1)):
        variance = fit[name][0] ** 2
        bench.expect(abs(variance / published - 1) < 0.01, f"the Nile's {name}")
        rows.append([name, f"{variance:.1f}", published])
    print_table(["Variance", "hsde", "Published"], rows)


def rotifers(bench: Bench) -> None:
    rows = []
    for method, settings in METHODS.items():
        for seed in range(1 if settings else 3):
            given = {
                "data.path": public_data("C1.csv"),
                "train.seed": seed,
                **UNREFINED,
                **settings,
            }
            run = bench.fit("rotifers", f"rotifers {method} {seed}", given)
            period, lag = period_and_lag(np.log(bench.sample(run, 1024, 120, 0.1)), 0.1)
            nelbo, seconds = summary(run)["nelbo"], summary(run)["seconds"]
            if not settings:
                corrected = nelbo
                met = 6.1 <= period <= 7.2 and 1.2 <= lag <= 1.6 and nelbo <= 282
            bench.expect(nelbo >= corrected + 25 if settings else met, f"rotifers, {method}")
            rows.append([method, seed, *(f"{x:.2f}" for x in (period, lag, nelbo, seconds))])
    print_table(["Method", "Seed", "Period", "Lag", "nELBO", "Seconds"], rows)
