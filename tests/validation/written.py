"""Equations that the deck writes out."""

import time
from pathlib import Path

import numpy as np
from bench import Bench, print_table
from exact import Array
from harness import public_data, summary, table
from simulated import heun, write_table


def estimates(run: Path) -> dict[str, Array]:
    """Each shared parameter, with the ends of its interval."""
    rows = [row for row in table(run / "parameters.csv") if not row["trial"]]
    return {r["name"]: np.array([r["estimate"], r["low"], r["high"]], float) for r in rows}


def written(bench: Bench) -> None:
    rows = []

    def show(name: str, run: Path, known: dict[str, float], allowed: float = 0) -> None:
        """Each must be within the `allowed` fraction of what is known, or else hold it."""
        for key, value in known.items():
            estimate, low, high = estimates(run)[key]
            met = abs(estimate / value - 1) <= allowed if allowed else low <= value <= high
            bench.expect(met and summary(run)["converged"], f"{key} of {name}")
            interval, seconds = f"{low:.3g} to {high:.3g}", f"{summary(run)['seconds']:.1f}"
            rows.append([name, key, f"{estimate:.4g}", interval, f"{value:.4g}", seconds])

    for name in ("Theoph.csv", "influenza.csv", "returns.csv"):
        public_data(name)
    run = bench.fit("theophylline", "theophylline mixed")
    typical = zip(("ka", "ke", "clearance"), np.exp([0.466, -2.455, -3.227]), strict=True)
    show("theophylline", run, dict(typical), 0.05)
    show("theophylline", run, {"sd(ka)": 0.644, "sd(clearance)": 0.167}, 0.2)

    curve = (
        "dS = -beta * S * I / N dt; dI = (beta * S * I / N - gamma * I) dt;"
        "S(0) = N - 3; I(0) = 3; bed ~ normal(I, sd)"
    )
    least_squares = {"beta": 1.67, "gamma": 0.44}
    for beta, gamma in ((3, 3), (1 / 3, 3), (3, 1 / 3), (1 / 3, 1 / 3)):
        starts = {"model.parameters.beta": 1.67 * beta, "model.parameters.gamma": 0.44 * gamma}
        plain = {"model.equations": curve, "model.positive": '["beta", "gamma"]'}
        where = f"from {1.67 * beta:.2f}, {0.44 * gamma:.2f}"
        run = bench.fit("influenza", f"curve {where}", plain | starts)
        show(f"influenza without noise, {where}", run, least_squares, 0.03)
        show(f"influenza, {where}", bench.fit("influenza", where, starts), least_squares)

    show("`level_noise.csv`", bench.fit("cir", "cir"), {"exponent": 0.5})
    run = bench.fit("volatility", "volatility", {"data.holdout": 0})
    show("returns", run, {"rate": 0.043})
    bench.expect(estimates(run)["rate"][0] < 0.1, "the reversion of the volatility")
    print_table(["Data", "Parameter", "Estimate", "95% interval", "Known", "Seconds"], rows)

    returns = np.loadtxt(public_data("returns.csv"), delimiter=",", skiprows=1)[:, 1]
    past, future = returns[:-250], returns[-250:]
    constant = (
        -np.mean((future - past.mean()) ** 2 / past.var() + np.log(2 * np.pi * past.var())) / 2
    )
    score = bench.evaluate(
        bench.fit("volatility", "volatility held out"), "--skip", "nelbo,forecast,spectra"
    )["log_score"]
    bench.expect(score > constant, "the score of the volatility")
    print_table(
        ["Log score of returns", "With a constant variance"], [[f"{score:.3f}", f"{constant:.3f}"]]
    )


def predation(bench: Bench) -> None:
    truth = {
        "birth": 1.0,
        "predation": 0.5,
        "conversion": 0.25,
        "death": 0.7,
        "sigma": 0.1,
        "error": 0.15,
    }

    def drift(logs: Array) -> Array:
        x, y = np.exp(logs).T
        return np.asarray(np.stack([1 - 0.5 * y, 0.25 * x - 0.7], axis=1) - 0.1**2 / 2)

    held = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        logs = heun(drift, np.log([[5.0, 1.5]]), 0.1, 0.5, 100, random)
        seen = np.exp(logs + 0.15 * random.normal(size=logs.shape))
        write_table("predation.csv", ["prey", "predators"], 0.5, seen)
        run = bench.fit(
            "lotka_volterra", "predation", {"data.path": Path("predation.csv").absolute()}
        )
        bench.fitted.clear()
        found = estimates(run)
        held.append([found[name][1] <= value <= found[name][2] for name, value in truth.items()])
    shares = np.mean(held, axis=0)
    bench.expect(shares.min() >= 0.85, "the intervals of Lotka and Volterra's model")
    print_table(list(truth), [[f"{share:.0%}" for share in shares]])


def subjects(bench: Bench) -> None:
    hours = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    seconds = {}
    for count in (100, 1000):
        random = np.random.default_rng(0)
        ka, clearance = np.exp(random.normal([0.47, -3.23], [0.64, 0.17], (count, 2))).T[..., None]
        curves = (
            4.5
            * 0.086
            * ka
            / clearance
            / (ka - 0.086)
            * (np.exp(-0.086 * hours) - np.exp(-ka * hours))
        )
        seen = curves + 0.7 * random.normal(size=curves.shape)
        lines = [f"{n},{hours[i]},4.5,{y}" for (n, i), y in np.ndenumerate(seen)]
        Path("subjects.csv").write_text("\n".join(["Subject,Time,Dose,conc", *lines]))
        began = time.perf_counter()
        bench.fit(
            "theophylline", f"subjects {count}", {"data.path": Path("subjects.csv").absolute()}
        )
        seconds[count] = time.perf_counter() - began
    bench.expect(seconds[1000] <= 12 * seconds[100], "the time for 1,000 subjects")
    print_table(
        ["Subjects", "Seconds"], [[count, f"{taken:.1f}"] for count, taken in seconds.items()]
    )
