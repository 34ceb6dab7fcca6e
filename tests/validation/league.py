"""Forecasts of real series, beside the statistical models that a user would otherwise pick."""

import time
from pathlib import Path

import numpy as np
from bench import Bench, print_table
from exact import Array
from harness import hsde, public_data, summary, table

PEERS = ("arima", "ets", "var")
LEVELS = np.array([0.05, 0.5, 0.95])
NEGLIGIBLE = 0.005  # added to both sides of a ratio, so that two all but perfect forecasts tie


def score_series(name: str, leads: int) -> tuple[float, float]:
    """The pinball loss and the 90% coverage of a bare fit to the first three quarters."""
    header, *lines = public_data(f"league/{name}.csv").read_text().splitlines()
    values = np.array([line.split(",")[1:] for line in lines], float)
    fitted = len(values) * 3 // 4
    origins = np.unique(np.linspace(fitted, len(values) - leads, 24).astype(int))
    Path(f"{name}.csv").write_text("\n".join([header, *lines[:fitted]]))
    past = [f"{n},{line}" for n, origin in enumerate(origins) for line in lines[:origin]]
    Path("past.csv").write_text("\n".join([f"trial,{header}", *past]))
    hsde("fit", f"{name}.csv", "--force")
    hsde("forecast", f"{name}.run", "--data", "past.csv", "--horizon", leads, "--step", 1)

    rows = table(f"{name}.run/forecast/forecast.csv")
    quantiles = np.array([[row["q05"], row["q50"], row["q95"]] for row in rows], float)
    truth = np.stack([values[origin : origin + leads] for origin in origins])
    error: Array = truth[..., None] - quantiles.reshape(*truth.shape, len(LEVELS))
    error /= values[:fitted].std(axis=0)[:, None]
    covered = (error[..., 0] >= 0) & (error[..., 2] <= 0)
    return float(np.maximum(LEVELS * error, (LEVELS - 1) * error).mean()), float(covered.mean())


def league(bench: Bench) -> None:
    rows, figures = [], []
    for entry in table(public_data("league/index.csv")):
        start = time.monotonic()
        score, coverage = score_series(entry["name"], int(entry["leads"]))
        ratios = [(score + NEGLIGIBLE) / (float(entry[peer]) + NEGLIGIBLE) for peer in PEERS]
        figures.append([*ratios, max(ratios), coverage, time.monotonic() - start])
        model = summary(f"{entry['name']}.run")["model"].split(";")[0]
        rows.append([f"`{entry['name']}`", f"{max(ratios):.2f}", f"{coverage:.0%}", model])
    print_table(["Series", "Over the best peer", "Coverage", "Model"], rows)

    *_, best, coverages, seconds = np.transpose(figures)
    means = np.exp(np.log(np.array(figures)[:, :4]).mean(axis=0))
    totals = [f"{best.max():.2f}", f"{coverages.mean():.0%}", f"{coverages.min():.0%}"]
    print_table(
        ["ARIMA", "ETS", "VAR", "Best", "Worst", "Coverage", "Least", "Seconds"],
        [[*(f"{mean:.2f}" for mean in means), *totals, f"{seconds.sum():.0f}"]],
    )
    bench.expect(means[3] <= 1.08 and best.max() <= 1.6, "the league's scores")
    bench.expect(coverages.mean() >= 0.85 and coverages.min() >= 0.6, "the league's coverage")
