"""Models of many modes."""

from pathlib import Path
from typing import Any

import numpy as np
from bench import METHODS, Bench, nelbo_a_trial, print_table
from cycles import period_and_amplitude
from harness import INPUTS, NEURAL, public_data, summary

WAKE = INPUTS / "data/wake"


def wake_forecast(bench: Bench, run: Path) -> dict[str, Any]:
    data = ("--data", WAKE / "test.csv", "--truth", WAKE / "test_clean.csv")
    protocol = ("--origins", "10:150:10", "--leads", 10, "--skip", "nelbo,filter,spectra")
    return dict(bench.evaluate(run, *data, *protocol)["forecast"])


def wake(bench: Bench) -> None:
    runs = {"no deck": bench.fit(WAKE / "train.csv", "wake bare")}
    for method, settings in METHODS.items():
        runs[f"`wake.toml`, {method}"] = bench.fit("wake", f"wake {method}", settings)
    rows = []
    for (name, run), limit in zip(runs.items(), (0.45, 0.41, None, None), strict=True):
        forecast, fit = wake_forecast(bench, run), summary(run)
        error, coverage = forecast["model"]["squared_error"], forecast["model"]["coverage"]
        bench.expect(
            limit is None or (error <= limit and 0.84 <= coverage <= 0.96), f"wake, {name}"
        )
        rows.append(
            [
                name,
                f"{error:.3f}",
                f"{coverage:.1%}",
                f"{fit['nelbo']:.0f}",
                f"{fit['seconds']:.0f}",
            ]
        )
    for name in ("linear", "mean", "persistence"):
        error, coverage = forecast[name]["squared_error"], forecast[name]["coverage"]
        rows.append([f"baseline: {name}", f"{error:.3f}", f"{coverage:.1%}", "", ""])
    print_table(["Model", "Forecast error", "Coverage", "nELBO", "Seconds"], rows)


def precision(bench: Bench) -> None:
    figures = {}
    for name, suffix in (("double", ""), ("single", " single")):
        settings = {"train.precision": name}
        lorenz = bench.fit("lorenz", f"lorenz{suffix}", settings)
        forecast = wake_forecast(bench, bench.fit("wake", f"wake corrected{suffix}", settings))
        figures[name] = nelbo_a_trial(lorenz), forecast["model"]["squared_error"]
    (nelbo, error), (single_nelbo, single_error) = figures.values()
    bench.expect(abs(single_nelbo - nelbo) <= 0.2, "Lorenz, in single precision")
    bench.expect(abs(single_error / error - 1) <= 0.02, "the wake, in single precision")
    rows = [[name, f"{nelbo:.3f}", f"{error:.4f}"] for name, (nelbo, error) in figures.items()]
    print_table(["Precision", "Lorenz: nELBO a trial", "Wake: forecast error"], rows)


def wake_paper(bench: Bench) -> None:
    fits = {m: summary(bench.fit("wake_paper", f"wake paper {m}", s)) for m, s in METHODS.items()}
    corrected, *gauges = (fit["nelbo"] for fit in fits.values())
    bench.expect(corrected < min(gauges), "the paper's wake model")
    rows = [[name, f"{fit['nelbo']:.0f}", f"{fit['nelbo_se']:.0f}"] for name, fit in fits.items()]
    print_table(["Method", "nELBO", "Standard error"], rows)


def lorenz96(bench: Bench) -> None:
    system = ("simulate", "lorenz96", "--dimension", 40, "--format", "h5")
    bench.run(*system, "--trials", 40, "--out", "lorenz96")
    bench.run(*system, "--trials", 4, "--seed", 1, "--out", "lorenz96_test")
    test = ("--data", "lorenz96_test/data.h5", "--truth", "lorenz96_test/truth.h5")
    briefly = {"train.steps": 1500, "train.batch": 0.25, "train.precision": "single"}
    errors = {}
    for kind in ("linear", "neural"):
        run = bench.fit(
            Path("lorenz96/data.h5"), f"lorenz96 {kind}", {"model.drift.kind": kind, **briefly}
        )
        scores = bench.evaluate(
            run, *test, "--origins", "10:90:10", "--skip", "nelbo,filter,spectra"
        )
        errors[kind] = scores["forecast"]["model"]["squared_error"]
    bench.expect(errors["neural"] <= 0.7 * errors["linear"], "Lorenz-96")
    print_table(["Drift", "Forecast error"], [[kind, f"{x:.1f}"] for kind, x in errors.items()])


def von_karman(bench: Bench) -> None:
    data = public_data("vonKarman_a.dat")
    measured = np.array(period_and_amplitude(np.loadtxt(data)[-1000:, 1:3], 0.1))
    quadratic = {
        "data.channels": [2, 3, 10],
        "model.drift": '{kind="polynomial", energy_preserving=true}',
        "train": '{optimizer="lbfgs", samples=5, steps=1500}',
    }
    runs = {
        "a neural drift": bench.fit(data, "von karman neural", NEURAL),
        "`von_karman.toml`": bench.fit("von_karman", "von_karman"),
        "energy-preserving, three modes": bench.fit(data, "von karman quadratic", quadratic),
    }
    rows = {"the data": measured}
    for name, run in runs.items():
        first = "0.01" + ",0" * (len(summary(run)["channels"]) - 1)
        paths = bench.sample(run, 64, 600, 0.1, "--initial", first)
        rows[name] = np.mean([period_and_amplitude(path[-1000:, :2], 0.1) for path in paths], 0)
        bench.expect(np.abs(rows[name] / measured - 1).max() < 0.05, name)
    print_table(
        ["", "Period", "Amplitude"], [[k, f"{p:.3f}", f"{a:.3f}"] for k, (p, a) in rows.items()]
    )
