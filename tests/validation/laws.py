"""Outliers, counts, positive series, and noise that depends on the level."""

from pathlib import Path

import numpy as np
from bench import Bench, Settings, print_table
from exact import Array
from harness import INPUTS, public_data, summary, table
from simulated import write_spike_counts

KNOWN = INPUTS / "data/known"


def column(path: Path, name: str) -> Array:
    return np.array([float(row[name]) for row in table(path)])


def posterior_at_rows(run: Path, truth: Path) -> tuple[Array, Array, Array]:
    """The true signal, and the posterior's mean and standard deviation."""
    places = np.searchsorted(column(run / "posterior.csv", "time"), column(truth, "time") - 1e-9)
    mean, sd = (column(run / "posterior.csv", name)[places] for name in ("mean", "sd"))
    return column(truth, "y"), mean, sd


def outliers(bench: Bench) -> None:
    lines = (KNOWN / "outliers.csv").read_text().splitlines()
    lines[-2:] = [line.split(",")[0] + ",-9999" for line in lines[-2:]]
    Path("marked.csv").write_text("\n".join(lines))
    rows = []
    for name, data in (("as it is", KNOWN / "outliers.csv"), ("marked", Path("marked.csv"))):
        errors = []
        for law in ("bare", "gaussian"):
            settings = {} if law == "bare" else {"model.observation.kind": law}
            run = bench.fit(data, f"outliers {name} {law}", settings)
            truth, mean, _ = posterior_at_rows(run, KNOWN / "outliers_truth.csv")
            errors.append(float(np.sqrt(np.mean((mean - truth) ** 2))))
        bench.expect(errors[0] <= 0.3, f"the outliers, {name}")
        rows.append([name, *(f"{error:.3f}" for error in errors)])
    print_table(["`outliers.csv`", "RMSE", "With Gaussian noise"], rows)


def dispersion(bench: Bench) -> None:
    rows = []
    for name in ("bare", "Poisson"):
        settings = {} if name == "bare" else {"model.observation.kind": "poisson"}
        run = bench.fit(KNOWN / "overdispersed.csv", f"overdispersed {name}", settings)
        truth, mean, sd = posterior_at_rows(run, KNOWN / "overdispersed_truth.csv")
        held = np.mean(np.abs(truth - mean) < 1.645 * sd)
        bench.expect(bool(settings) or held >= 0.82, "the bands of overdispersed counts")
        rows.append([f"`overdispersed.csv`, {name}", f"{held:.0%}", summary(run)["model"]])
    write_spike_counts("many.csv", trials=10, rows=100, seed=2, neurons=60)
    found = summary(bench.fit(Path("many.csv"), "many"))
    bench.expect(len(found["diffusion"]) <= 4, "the states of 60 channels")
    rows.append(["60 Poisson channels of two states, bare", "", found["model"]])
    print_table(["Data", "True rates in the 90% band", "Model"], rows)


def pelts(bench: Bench) -> None:
    logs = np.loadtxt(public_data("league/pelts.csv"), delimiter=",", skiprows=1)
    values = np.c_[logs[:, 0], np.exp(logs[:, 1:]).round()]
    rows = []
    for count in (len(values) * 3 // 4, len(values)):
        np.savetxt("pelts.csv", values[:count], "%d", ",", header="time,Hare,Lynx", comments="")
        run = bench.fit(Path("pelts.csv"), f"pelts {count}")
        bench.run("forecast", run, "--horizon", 20)
        lowest = column(run / "forecast/forecast.csv", "q05").min()
        bench.expect(lowest >= 0, "the bands of the pelts")
        rows.append([count, f"{lowest:.0f}", summary(run)["model"]])
    print_table(["Rows", "Lowest end of a band", "Model"], rows)


def level_noise(bench: Bench) -> None:
    """Fits the first half, and forecasts each later row from the 20 before it."""
    data = KNOWN / "level_noise.csv"
    values = column(data, "y")
    targets = np.arange(1000, len(values))
    past = [f"{n},{row},{values[row]}" for n in targets for row in range(n - 20, n)]
    Path("past.csv").write_text("\n".join(["trial,time,y", *past]))
    thirds = np.array_split(np.argsort(values[targets - 1]), 3)
    cases: dict[str, Settings] = {
        "bare": {},
        '`diffusion.kind = "neural"`': {"model.diffusion.kind": "neural"},
        "constant diffusion": {"model.drift.kind": "neural"},
    }
    rows = []
    for name, settings in cases.items():
        run = bench.fit(data, f"level {name}", {"data.holdout": len(targets), **settings})
        bench.run("forecast", run, "--data", "past.csv", "--horizon", 1, "--step", 1)
        low, high = (column(run / "forecast/forecast.csv", end) for end in ("q05", "q95"))
        held = [np.mean(((low <= values[targets]) & (values[targets] <= high))[n]) for n in thirds]
        met = all(0.85 <= share <= 0.95 for share in held)
        bench.expect(met or name == "constant diffusion", f"the bands by level, {name}")
        rows.append([name, *(f"{share:.1%}" for share in held), summary(run)["model"]])
    print_table(["Fit", "Low", "Middle", "High", "Model"], rows)
