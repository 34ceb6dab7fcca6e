"""Whether default training ends at the optimum, and whether intervals and bands hold."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
from bench import Bench, print_table
from double_well import CUBIC, TRUTH, exact_fit, exact_loss, write_double_well
from exact import Array
from harness import INPUTS, PROGRAM, public_data, summary, table
from simulated import heun, write_table

SCALES = ("diffusion/scale", "observation/noise")


def coefficients(run: Path) -> Array:
    """[terms, 3]: each with the ends of its interval."""
    rows = table(run / "equations.csv")
    return np.array([[row[k] for k in ("coefficient", "low", "high")] for row in rows], float)


def wells(bench: Bench) -> None:
    rows = []
    for name, gap, noise in (("double_well", 0.2, 0.2), ("double_well_sparse", 1, 0.4)):
        data = INPUTS / f"data/known/{name}.csv"
        run = bench.fit(data, name, CUBIC)
        found = coefficients(run)[:, 0]
        with h5py.File(run / "results.h5") as file:
            scales = [file[f"model/{name}"][:].item() for name in SCALES]
        values = np.loadtxt(data, delimiter=",", skiprows=1)[:, -1]
        exact, error = exact_fit(values, gap, noise)
        nats = exact_loss(np.r_[found, scales], values, gap) - exact_loss(exact, values, gap)
        distance = float(np.abs((found - exact[:4]) / error[:4]).max())
        if name == "double_well_sparse":  # Its likelihood has a ridge without a top.
            exact, own_error = (
                np.array([0, 5.49, 0, -6.13]),
                np.ptp(coefficients(run), axis=1) / 3.92,
            )
            distance = float(np.abs((found - exact) / own_error)[1::2].max())
        met = distance <= 1 and nats <= 3 and summary(run)["converged"]
        bench.expect(met, f"the cubic of {name}")
        pairs = [f"{point[1]:.2f}, {point[3]:.2f}" for point in (found, exact)]
        rows.append([f"`{name}.csv`", *pairs, f"{distance:.2f}", f"{nats:.1f}"])
    print_table(["File", "hsde: x, x³", "Exact", "Farthest, in standard errors", "Nats"], rows)


def intervals(bench: Bench) -> None:
    held = []
    for seed in range(40):
        write_double_well("well.csv", gap=0.2, noise=0.2, rows=500, seed=seed)
        _, low, high = coefficients(bench.fit(Path("well.csv"), f"well {seed}", CUBIC)).T
        held.append((low <= TRUTH) & (high >= TRUTH))
    shares = np.mean(held, axis=0)
    bench.expect(shares.min() >= 0.85, "the intervals of the double well")
    print_table(["1", "x", "x²", "x³"], [[f"{share:.0%}" for share in shares]])


def theophylline_rates(bench: Bench) -> tuple[Array, bool]:
    """Absorption and elimination. A dose of 1 starts in the gut, and only the blood is seen."""
    lines = [
        f"{row['Subject']},{row['Time']},{float(row['conc']) / float(row['Dose'])}"
        for row in table(public_data("Theoph.csv"))
    ]
    Path("theophylline.csv").write_text("\n".join(["trial,time,level", *lines]))
    settings = {
        "model.drift.kind": "linear",
        "model.drift.matrix": [[-0.5, 0], [0.5, -0.5]],
        "model.observation.matrix": [[0, 1]],
        "model.initial.mean": [1, 0],
        "model.fixed": '["observation.matrix", "observation.offset"]',
    }
    run = bench.fit(Path("theophylline.csv"), "theophylline", settings)
    with h5py.File(run / "results.h5") as file:
        rates = np.sort(-np.linalg.eigvals(file["model/drift/matrix"]).real)[::-1]
    return rates, summary(run)["converged"]


def mechanisms(bench: Bench) -> None:
    rates, converged = theophylline_rates(bench)
    near = np.allclose(rates, [1.49, 0.080], rtol=0.2)
    bench.expect(near and converged, "the rates of theophylline")
    rows = [["theophylline: ka, ke", "0.5, 0.5", f"{rates[0]:.2f}, {rates[1]:.3f}", "1.49, 0.080"]]
    for start in (("1", "1"), ("0.5", "0.1"), ("3", "0.2")):
        line = [str(PROGRAM.with_name("hsde_epidemic")), str(public_data("influenza.csv")), *start]
        words = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()
        beta, beta_error, gamma, gamma_error, done = map(float, words)
        held = abs(beta - 1.67) < 2 * beta_error and abs(gamma - 0.44) < 2 * gamma_error
        bench.expect(held and done == 1, "SIR")
        found = f"{beta:.2f} ± {beta_error:.2f}, {gamma:.3f} ± {gamma_error:.3f}"
        rows.append(["SIR: beta, gamma", ", ".join(start), found, "1.67 ± 0.05, 0.44 ± 0.03"])
    print_table(["Model", "Start", "hsde", "Least squares"], rows)


def few_rows(bench: Bench) -> None:
    """Bare fits to 30 rows of dx = -0.2 x dt + 0.6 dW, with noise of 0.3, forecast ten more."""
    held: dict[str, list[Array]] = {"": [], "--fixed-parameters": []}
    for seed in range(60):
        random = np.random.default_rng(seed)
        states = heun(lambda x: -0.2 * x, random.normal(0, 0.95, (1, 1)), 0.6, 1, 40, random)
        values = states + 0.3 * random.normal(size=states.shape)
        write_table("few.csv", ["y"], 1, values[:, :30])
        run = bench.fit(Path("few.csv"), f"few {seed}")
        for flag, list_of_held in held.items():
            bench.run("forecast", run, "--horizon", 10, "--step", 1, *flag.split())
            bands = table(run / "forecast/forecast.csv")
            low, high = np.array([[row["q05"], row["q95"]] for row in bands], float).T
            list_of_held.append((low <= values[0, 30:, 0]) & (high >= values[0, 30:, 0]))
    shares = [float(np.mean(each)) for each in held.values()]
    bench.expect(0.86 <= shares[0] <= 0.95, "the bands from 30 rows")
    print_table(["Default", "`--fixed-parameters`"], [[f"{share:.1%}" for share in shares]])
