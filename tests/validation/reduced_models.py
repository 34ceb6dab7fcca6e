"""Models of many modes."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from bench import METHODS, UNREFINED, Bench, nelbo_a_trial, print_table
from cycles import period_and_amplitude
from harness import INPUTS, public_data, summary
from simulated import exact_flow, write_table

WAKE = INPUTS / "data/wake"
UNREFINED_WAKE = {"posterior.degree": 2}


def wake_forecast(bench: Bench, run: Path) -> dict[str, Any]:
    data = ("--data", WAKE / "test.csv", "--truth", WAKE / "test_clean.csv")
    protocol = ("--origins", "10:150:10", "--leads", 10, "--skip", "nelbo,filter,spectra")
    return dict(bench.evaluate(run, *data, *protocol)["forecast"])


def wake(bench: Bench) -> None:
    runs = {"no deck": bench.fit(WAKE / "train.csv", "wake bare")}
    for method, settings in METHODS.items():
        runs[f"`wake.toml`, {method}"] = bench.fit(
            "wake", f"wake {method}", {**UNREFINED_WAKE, **settings}
        )
    rows = []
    for (name, run), limit in zip(runs.items(), (0.394, 0.41, None, None), strict=True):
        forecast, fit = wake_forecast(bench, run), summary(run)
        error, coverage = forecast["model"]["squared_error"], forecast["model"]["coverage"]
        least = 0.85 if name == "no deck" else 0.84
        met = limit is None or (error <= limit and least <= coverage <= 0.95)
        bench.expect(met, f"wake, {name}")
        cells = [f"{error:.3f}", f"{coverage:.1%}", f"{fit['nelbo']:.0f}", f"{fit['seconds']:.0f}"]
        rows.append([name, *cells])
    for name in ("linear", "mean", "persistence"):
        error, coverage = forecast[name]["squared_error"], forecast[name]["coverage"]
        rows.append([f"baseline: {name}", f"{error:.3f}", f"{coverage:.1%}", "", ""])
    print_table(["Model", "Forecast error", "Coverage", "nELBO", "Seconds"], rows)

    time, values = np.hsplit(np.loadtxt(WAKE / "train.csv", delimiter=",", skiprows=1), [1])
    span, gap = time[-1, 0] - time[0, 0], time[1, 0] - time[0, 0]
    paths = bench.sample(runs["no deck"], 8, 20 * span, 4 * gap)
    ratios = paths.var(axis=(0, 1)) / values.var(axis=0)
    bench.expect(ratios.min() >= 1 / 1.5 and ratios.max() <= 1.5, "wake, the long run")
    print_table(["Least variance ratio", "Most"], [[f"{ratios.min():.2f}", f"{ratios.max():.2f}"]])


def precision(bench: Bench) -> None:
    figures = {}
    for name, suffix in (("double", ""), ("single", " single")):
        settings = {"train.precision": name}
        lorenz = bench.fit("lorenz", f"lorenz unrefined{suffix}", {**UNREFINED, **settings})
        run = bench.fit("wake", f"wake corrected{suffix}", {**UNREFINED_WAKE, **settings})
        forecast = wake_forecast(bench, run)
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
        "no deck": bench.fit(data, "von karman bare"),
        "`von_karman.toml`": bench.fit("von_karman", "von_karman"),
        "energy-preserving, three modes": bench.fit(data, "von karman quadratic", quadratic),
    }
    rows = {"the data": measured}
    for name, run in runs.items():
        with h5py.File(run / "results.h5") as file:
            first = ",".join(map(str, file["posterior/latent_mean"][0]))
        paths = bench.sample(run, 64, 600, 0.1, f"--initial={first}")
        rows[name] = np.mean([period_and_amplitude(path[-1000:, :2], 0.1) for path in paths], 0)
        bench.expect(np.abs(rows[name] / measured - 1).max() < 0.05, name)
    print_table(
        ["", "Period", "Amplitude"], [[k, f"{p:.3f}", f"{a:.3f}"] for k, (p, a) in rows.items()]
    )


def vortex(bench: Bench) -> None:
    data = public_data("vortex_transients.csv")
    rows = np.loadtxt(data, delimiter=",", skiprows=1)
    figures = []
    for trial in (9, 4):
        time, truth = np.hsplit(rows[rows[:, 0] == trial, 1:], [1])
        run = bench.fit(data, f"vortex {trial}", {"data.holdout_trials": [trial]})
        ahead = ("--horizon", time[-1, 0], "--step", time[1, 0], "--paths", 256)
        bench.run("forecast", run, "--trial", trial, "--from", 0, *ahead)
        with h5py.File(run / "forecast/forecast.h5") as file:
            mean, low, high = (file[name][:] for name in ("mean", "q05", "q95"))
        error = (
            np.linalg.norm(mean - truth[1:], axis=1).mean() / np.linalg.norm(truth, axis=1).max()
        )
        held = np.mean((low <= truth[1:]) & (truth[1:] <= high))
        bench.run("analyze", run)
        cycle = json.loads((run / "analyze/analysis.json").read_text())["cycles"][0]
        frequency = 2 * np.pi / cycle["period"]
        amplitude = np.mean(cycle["amplitude"][:2])
        apart = max(abs(frequency / 0.6715 - 1), abs(amplitude / 25.03 - 1))
        bench.expect(error <= 0.04 and held >= 0.7 and apart <= 0.005, f"vortex, trial {trial}")
        fit = summary(run)
        cells = [f"{error:.3f}", f"{held:.0%}", f"{amplitude:.2f}", f"{frequency:.4f}"]
        figures.append([trial, *cells, f"{fit['seconds']:.0f}", fit["model"]])
    header = ["Trajectory error", "In the 90% band", "Amplitude", "Frequency", "Seconds", "Model"]
    print_table(["Trial held out", *header], figures)


def exact_flows(bench: Bench) -> None:
    """A bare fit to five trials forecasts 32 others from their first rows."""
    figures = []
    for flow in ("Stuart-Landau", "van der Pol", "Duffing", "Lorenz"):
        values = exact_flow(flow, 37, np.random.default_rng(0))
        names, truth = list("abcde")[: values.shape[2]], values[5:, 1:501]
        write_table("flow.csv", names, 1, values[:5])
        write_table("starts.csv", names, 1, values[5:, :1])
        run = bench.fit(Path("flow.csv"), flow)
        ahead = ("--horizon", 500, "--step", 1, "--paths", 128)
        bench.run("forecast", run, "--data", "starts.csv", *ahead)
        with h5py.File(run / "forecast/forecast.h5") as file:
            low, middle, high = (file[q][:].reshape(truth.shape) for q in ("q05", "q50", "q95"))
        held = np.mean((low <= truth) & (truth <= high))
        bench.expect(held >= 0.8, f"the bands of {flow}")
        sizes = (np.median(x / truth.std(axis=(0, 1))) for x in (abs(middle - truth), high - low))
        figures.append([flow, *(f"{x:.0e}" for x in sizes), f"{held:.0%}", summary(run)["model"]])
    print_table(["Flow", "Error", "Width of the band", "In the 90% band", "Model"], figures)
