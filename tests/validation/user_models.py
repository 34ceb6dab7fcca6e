"""Counts, known inputs and equations."""

from pathlib import Path

import h5py
import numpy as np
from bench import Bench, print_table
from exact import constant_log_score
from harness import public_data, summary, table
from simulated import LORENZ, explained_variance, write_lorenz, write_spike_counts


def counts(bench: Bench) -> None:
    states = write_spike_counts("neurons.csv", trials=10, rows=100, seed=0)
    settings = {"model.observation.kind": "poisson", "model.latent_dim": 2}
    with h5py.File(bench.fit(Path("neurons.csv"), "neurons", settings) / "results.h5") as file:
        share = explained_variance(file["posterior/latent_mean"][:], states.reshape(-1, 2))
    bench.expect(share >= 0.9, "the states of 50 neurons")
    print_table(["R² of the worse state"], [[f"{share:.3f}"]])

    rows = []
    for deck, data in (("songbird", "songbird_spikes.txt"), ("rodents", "rodents_controls.csv")):
        public_data(data)
        run = bench.fit(deck, deck)
        scores = bench.evaluate(run, "--skip", "nelbo,spectra")
        score, constant = scores["log_score"], constant_log_score(run / "results.h5")
        errors = [scores["forecast"][k]["squared_error"] for k in ("model", "mean")]
        with h5py.File(run / "results.h5") as file:
            exposure, largest = file["model/observation/exposure"][()], file["data/values"][:]
            gap = file["internal/units/time"][()]
        rates = exposure * bench.sample(run, 256, 1000 * gap, gap).max(axis=(0, 1))
        excess = float((rates / np.maximum(np.nanmax(largest, axis=0), 1)).max())
        met = score > constant and errors[0] < errors[1] and excess <= 2
        bench.expect(met, f"the counts of {deck}")
        figures = [f"{score:.3f}", f"{constant:.3f}", *(f"{x:.4g}" for x in errors)]
        rows.append([f"`{deck}.toml`", *figures, f"{excess:.2f}", summary(run)["model"]])
    header = ["Log score", "Of constant rates", "Forecast error", "Of the mean", "Highest rate"]
    print_table(["Deck", *header, "Model"], rows)


def groundwater(bench: Bench) -> None:
    run = bench.fit("groundwater", "groundwater", {"data.path": public_data("head_nb1.csv")})
    protocol = ("--origins", 543, "--leads", 100, "--skip", "nelbo,filter,spectra")
    forecast = bench.evaluate(run, *protocol)["forecast"]
    errors = {name: np.sqrt(forecast[name]["squared_error"]) for name in ("model", "mean")}
    bench.expect(errors["model"] <= 0.13, "the groundwater heads")
    print_table(["Forecast", "RMSE, m"], [[name, f"{x:.3f}"] for name, x in errors.items()])


def equations(bench: Bench) -> None:
    rows = []
    for seed in range(3):
        write_lorenz("xyz.csv", trials=32, rows=500, seed=seed)
        settings = {"model.drift.kind": "polynomial", "model.drift.sparse": "true"}
        run = bench.fit(Path("xyz.csv"), f"equations {seed}", settings)
        found = {
            (row["state"], row["term"]): [float(row[k]) for k in ("coefficient", "low", "high")]
            for row in table(run / "equations.csv")
            if row["status"] == "learned"
        }
        true = {key: value for key, value in LORENZ.items() if key in found}
        worst = max(abs(found[key][0] / value - 1) for key, value in true.items())
        covered = sum(found[key][1] <= value <= found[key][2] for key, value in true.items())
        bench.expect(found.keys() == LORENZ.keys() and worst <= 0.1, f"the equations, seed {seed}")
        rows.append([seed, len(true), len(found) - len(true), f"{worst:.1%}", covered])
    print_table(["Seed", "True terms", "Others", "Worst error", "Within their intervals"], rows)
