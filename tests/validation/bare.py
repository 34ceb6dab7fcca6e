"""Fits that name no model, beside the network with a state for each channel."""

from pathlib import Path

import numpy as np
from bench import Bench, Settings, print_table
from harness import INPUTS, NEURAL, public_data, summary, table


def bare(bench: Bench) -> None:
    lorenz = {"data.path": INPUTS / "data/lorenz/train.csv", "data.holdout_trials": 0.75}
    cases: dict[str, tuple[Path | str, Settings, int]] = {
        "`co2.csv`": (public_data("co2.csv"), {"data.holdout": 104}, 52),
        "rotifers": ("rotifers", {"model.drift.kind": '""'}, 8),
        "groundwater": ("groundwater", {"model.drift.kind": '""'}, 100),
        "`forces.toml`": ("forces", {}, 10),
        "`predator_prey.toml`": ("predator_prey", {}, 10),
        "Lorenz, 256 trials": (INPUTS / "data/lorenz/train.csv", lorenz, 10),
    }
    rows = []
    for name, (source, settings, leads) in cases.items():
        flags = ("--leads", leads, "--skip", "nelbo,filter,spectra")
        chosen = bench.fit(source, f"bare {name}", settings)
        named = bench.fit(source, f"named {name}", {**settings, **NEURAL})
        ours, theirs = (bench.evaluate(run, *flags)["forecast"] for run in (chosen, named))
        crps = [ours["model"]["crps"], theirs["model"]["crps"], ours["persistence"]["crps"]]
        bench.expect(crps[0] <= 1.05 * crps[1], f"the bare fit of {name}")
        figures = [*(f"{score:.3g}" for score in crps), f"{ours['model']['coverage']:.0%}"]
        rows.append([name, leads, *figures, summary(chosen)["model"].split(";")[0]])
    print_table(["Data", "Leads", "CRPS", "Network", "Persistence", "Coverage", "Model"], rows)


def sloshing(bench: Bench) -> None:
    """Fits trials 1 and 3, and continues trial 2 from time 2."""
    data, count = public_data("sloshing.csv"), 2100
    run = bench.fit(data, "sloshing", {"data.holdout_trials": '["2"]'})
    time, x = np.array([[r["time"], r["x"]] for r in table(data) if r["trial"] == "2"], float).T
    known = int(np.searchsorted(time, 2, side="right"))
    step = (time[known - 1 + count] - time[known - 1]) / count
    flags = ("--from", time[known - 1], "--step", step, "--horizon", count * step, "--paths", 64)
    bench.run("forecast", run, "--trial", 2, *flags)
    mean = np.array([float(row["mean"]) for row in table(run / "forecast/forecast.csv")])
    truth = x[known : known + count]
    error = float(np.linalg.norm(mean - truth) / np.linalg.norm(truth))
    bench.expect(error <= 0.12, "the sloshing")

    crossings = np.flatnonzero((mean[:-1] < 0) & (mean[1:] >= 0))
    times = step * (crossings + mean[crossings] / (mean[crossings] - mean[crossings + 1]))
    rates = [2 * np.pi / np.diff(part).mean() for part in (times[:6], times[-30:])]
    bench.expect(rates[0] < rates[1], "the sloshing's frequency")
    header = ["Relative error", "Frequency, first 5 periods", "Last 29", "Model"]
    print_table(header, [[f"{error:.3f}", *(f"{r:.3f}" for r in rates), summary(run)["model"]]])
