"""Correlated noise, known inputs, equations, and a drift of the user's own."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import (
    INPUTS,
    MPIRUN,
    NEURAL,
    PROGRAM,
    error_of,
    hsde,
    losses,
    public_data,
    scores,
    summary,
    table,
)
from simulated import LORENZ, write_lorenz, write_spike_counts, write_table

PRECISE = {"model.observation.noise": 0.05, "model.fixed": '["observation"]'}
SPARSE = {"model.drift.kind": "polynomial", "model.drift.sparse": "true"}


def test_correlated_noise_is_learned_with_missing_cells():
    random = np.random.default_rng(0)
    state = np.cumsum(0.1 * random.normal(size=(1, 1500, 1)), axis=1)
    covariance = np.array([[1, 0.7, 0], [0.7, 1, -0.5], [0, -0.5, 1]])
    values = state * [1, -1, 2] + 0.5 * random.multivariate_normal([0] * 3, covariance, 1500)
    values[random.random(values.shape) < 0.1] = np.nan
    write_table("data.csv", ["a", "b", "c"], 1, values)
    model = {"latent_dim": 1, "drift.kind": "linear", "observation.covariance": "full"}
    hsde("fit", "data.csv", ranks=2, settings={f"model.{k}": v for k, v in model.items()})
    with h5py.File("data.run/results.h5") as file:
        assert file["model/observation/correlation"][:] == pytest.approx(covariance, abs=0.07)
        assert file["model/observation/noise"][:] == pytest.approx([0.5] * 3, rel=0.07)


class Reservoir:
    """dx = (-x / 2 + 2 u + 1) dt + 0.3 dW, seen through noise of 0.1, with u on another clock."""

    knots = np.arange(-1, 16, 0.7)
    inputs = np.random.default_rng(0).normal(size=len(knots))
    times = np.arange(11.0)
    values = np.random.default_rng(1).normal(2, 1, len(times))

    def __init__(self, interpolation):
        self.held = interpolation == "hold"
        np.savetxt("u.csv", np.c_[self.knots, self.inputs], header="time u", comments="")
        np.savetxt("y.csv", np.c_[self.times, self.values], header="time y", comments="")
        Path("deck.toml").write_text(f"""
            [data]
            path = "y.csv"
            inputs = {{ path = "u.csv", interpolation = "{interpolation}" }}
            [model]
            fixed = ["drift", "diffusion", "observation", "initial"]
            drift = {{ kind = "linear", matrix = [[-0.5]], input_matrix = [[2]], offset = [1] }}
            diffusion.scale = 0.3
            observation.noise = 0.1
            initial = {{ mean = [2], covariance = [[1]] }}
            [train]
            optimizer = "lbfgs"
        """)

    def predict(self, mean, variance, start, end):
        t = np.linspace(start, end, 20001)[1::2]
        held = self.inputs[np.searchsorted(self.knots, t) - 1]
        u = held if self.held else np.interp(t, self.knots, self.inputs)
        decay = np.exp(-(end - start) / 2)
        push = np.mean(np.exp(-(end - t) / 2) * (2 * u + 1)) * (end - start)
        return decay * mean + push, decay**2 * variance + 0.09 * (1 - decay**2)

    def filter(self):
        mean, variance, loss = 2, 1, 0
        for time, value in zip(self.times, self.values, strict=True):
            mean, variance = self.predict(mean, variance, max(time - 1, 0), time)
            spread = variance + 0.01
            loss += ((value - mean) ** 2 / spread + np.log(2 * np.pi * spread)) / 2
            mean, variance = mean + variance / spread * (value - mean), variance * 0.01 / spread
        return loss, mean, variance


@pytest.mark.parametrize(("interpolation", "ranks"), [("hold", 3), ("linear", 2)])
def test_driven_linear_model_is_the_kalman_filters(interpolation, ranks):
    reservoir = Reservoir(interpolation)
    loss, mean, variance = reservoir.filter()
    hsde("fit", "deck.toml", ranks=ranks)
    assert -0.005 < summary("deck.run")["nelbo"] - loss < 0.05
    hsde("evaluate", "deck.run", "--skip", "nelbo")
    assert scores("deck.run")["heldout_nll"] == pytest.approx(loss, rel=2e-3)

    hsde("forecast", "deck.run", "--horizon", 5, "--step", 1, ranks=ranks)
    expected = [reservoir.predict(mean, variance, 10, time)[0] for time in range(11, 16)]
    forecast = [float(row["mean"]) for row in table("deck.run/forecast/forecast.csv")]
    assert forecast == pytest.approx(expected, abs=0.01)

    hsde("sample", "deck.run", "--initial", 2, "--paths", 4000, "--step", 10)
    with h5py.File("deck.run/sample/samples.h5") as file:
        last = file["latent"][:, -1].mean()
    assert last == pytest.approx(reservoir.predict(2, 0, 0, 10)[0], abs=0.02)
    hsde("sample", "deck.run", "--posterior", "--paths", 1000, "--step", 10)
    with h5py.File("deck.run/sample/samples.h5") as file:
        assert file["latent"][:, -1].mean() == pytest.approx(mean, abs=0.015)


def test_forecasts_need_inputs_to_their_end():
    Reservoir("hold")
    hsde("fit", "deck.toml")
    far = ("forecast", "deck.run", "--horizon", 40, "--step", 40)
    assert '"u"' in error_of(hsde(*far, ranks=2, expect=2))
    assert '"u"' in error_of(hsde("sample", "deck.run", "--duration", 40, expect=2))
    Path("later.csv").write_text("time,u\n12,3\n50,3\n")
    hsde(*far, "--inputs", "later.csv", ranks=2)
    assert float(table("deck.run/forecast/forecast.csv")[0]["mean"]) == pytest.approx(14, abs=1e-3)


def test_groundwater_follows_rain_and_evaporation():
    public_data("head_nb1.csv")
    hsde("fit", INPUTS / "groundwater.toml", "--out", "run", ranks=2)
    hsde("evaluate", "run", "--origins", 543, "--leads", 100, "--skip", "nelbo,filter,spectra")
    assert scores("run")["forecast"]["model"]["squared_error"] <= 0.13**2


def test_no_product_stands_in_for_an_input_far_from_zero():
    random = np.random.default_rng(0)
    heat = 15 + 8 * np.sin(np.arange(300) / 8)
    y = np.full(300, 10.0)
    for n in range(1, len(y)):
        y[n] = 0.7 * y[n - 1] + 1.5 + 0.1 * heat[n - 1] + 0.2 * random.normal()
    write_table("warm.csv", ["y", "heat"], 1, np.c_[y + 0.1 * random.normal(size=300), heat][None])
    hsde("fit", "warm.csv", settings={**SPARSE, "data.inputs.columns": "heat"})
    assert {term for _, term in learned_terms("warm.run")} == {"1", "y", "heat"}


def write_autoregression():
    """Without noise, the rows of an Ornstein-Uhlenbeck process are an AR(1) series."""
    random = np.random.default_rng(0)
    y = np.zeros(600)
    for n in range(1, len(y)):
        y[n] = 0.8 * y[n - 1] + random.normal()
    write_table("ar.csv", ["y"], 2, y.reshape(1, -1, 1) + 40)
    return y


def test_adam_meets_the_spikes_of_precise_rows():
    y = write_autoregression()
    settings = {**PRECISE, "model.drift.kind": "linear", "posterior.kind": "elements"}
    hsde("fit", "ar.csv", settings={**settings, "train.steps": 3000, "posterior.degree": 4})
    residuals = y[1:] - np.polyval(np.polyfit(y[:-1], y[1:], 1), y[:-1])
    exact = len(y) * np.log(2 * np.pi * np.e * residuals.var()) / 2
    assert 0 < summary("ar.run")["nelbo"] - exact < 0.02 * len(y)


def learned_terms(run):
    rows = table(Path(run, "equations.csv"))
    return {(row["state"], row["term"]): row for row in rows if row["status"] == "learned"}


def test_the_seven_terms_of_lorenz_are_found():
    write_lorenz("lorenz.csv", trials=8, rows=500, seed=0)
    result = hsde("fit", "lorenz.csv", ranks=2, settings=SPARSE)
    found = {key: float(row["coefficient"]) for key, row in learned_terms("lorenz.run").items()}
    assert found == pytest.approx(LORENZ, rel=0.1)
    assert Path("lorenz.run/equations.txt").read_text() in result.stdout
    with h5py.File("lorenz.run/results.h5") as file:
        drift = file["model/drift"]
        assert sum(np.count_nonzero(drift[part]) for part in ("offset", "matrix", "terms")) == 7


def test_intervals_are_those_of_an_autoregression():
    y = write_autoregression()
    hsde("fit", "ar.csv", settings={**PRECISE, "model.drift": '{kind="polynomial", degree=1}'})
    (memory, _), covariance = np.polyfit(y[:-1], y[1:], 1, cov=True)
    term = learned_terms("ar.run")["y", "y"]
    assert float(term["coefficient"]) == pytest.approx(np.log(memory) / 2, rel=0.05)
    width = 2 * 1.96 * np.sqrt(covariance[0, 0]) / memory / 2
    assert float(term["high"]) - float(term["low"]) == pytest.approx(width, rel=0.05)


def test_fixed_and_excluded_terms_hold_through_a_resume():
    write_lorenz("lorenz.csv", trials=2, rows=50, seed=0)
    terms = '{kind="polynomial", fixed_terms=["x: y = 10"], excluded_terms=["z^2", "y: 1"]}'
    for steps in (20, 40):
        settings = {"model.drift": terms, "train.steps": steps}
        hsde("fit", "lorenz.csv", "--resume", ranks=steps // 20, settings=settings)
    held = {
        (row["state"], row["term"], row["status"]): float(row["coefficient"])
        for row in table("lorenz.run/equations.csv")
        if row["status"] != "learned"
    }
    absent = [("x", "z^2"), ("y", "z^2"), ("z", "z^2"), ("y", "1")]
    assert held == pytest.approx({("x", "y", "fixed"): 10} | {(*k, "excluded"): 0 for k in absent})
    wrong = {**SPARSE, "model.drift.excluded_terms": '["w*x"]'}
    assert "x, y, z" in error_of(hsde("check", "lorenz.csv", ranks=2, settings=wrong, expect=2))


def test_own_drift_finds_its_constants_and_forecasts():
    example = [PROGRAM.with_name("own_drift"), INPUTS / "data/predator_prey.csv", "run"]
    for launcher in ([*MPIRUN, "-n", "2"], []):  # the second replaces the run
        printed = subprocess.check_output([*launcher, *example], text=True, timeout=200)
        lines = [line.replace(",", "").split() for line in printed.splitlines()]
        found = {line[0]: float(line[2]) for line in lines[:3]}
        assert found == pytest.approx({"capacity": 4, "attack": 2, "death": 1}, rel=0.05)
        assert [line[0] for line in lines[3:]] == summary("run")["channels"]
        for *_, median, _, low, _, high in lines[3:]:
            assert 0 < float(low) < float(median) < float(high) < 20
    assert "C++ program" in error_of(hsde("sample", "run", ranks=2, expect=2))


@pytest.mark.parametrize(
    ("scale", "stretch", "shift"), [(1e6, 1, 0), (1e-6, 1, 0), (1, 1000, 0), (1, 1, 1e6)]
)
@pytest.mark.parametrize("inputs", ["[]", '["u"]'])
def test_units_change_the_losses_by_their_jacobian_alone(scale, stretch, shift, inputs):
    random = np.random.default_rng(0)
    time = np.cumsum(random.uniform(0.3, 1.7, 60))
    values = np.c_[np.sin(time), np.cos(time), time % 5] + 0.1 * random.normal(size=(60, 3))
    settings = NEURAL | {"train.steps": 20, "data.inputs.columns": inputs}
    tables = {"a": np.c_[time, values], "b": np.c_[time * stretch + shift, values * scale]}
    for name, rows in tables.items():
        np.savetxt(f"{name}.csv", rows, header="time x y u", comments="")
        hsde("fit", f"{name}.csv", settings=settings)
    jacobian = 60 * len(summary("a.run")["channels"]) * np.log(scale)
    assert losses("b.run") - jacobian == pytest.approx(losses("a.run"), rel=1e-6)


@pytest.mark.parametrize("observation", ['{kind="poisson"}', '{covariance="full"}'])
def test_ranks_agree_with_inputs_and_each_likelihood(observation):
    write_spike_counts("counts.csv", trials=2, rows=40, seed=0)
    data = {"data.channels": [3, 4, 5, 6], "data.inputs.columns": [7], "train.steps": 20}
    for ranks in (1, 2, 3):
        settings = {**NEURAL, **data, "model.observation": observation}
        hsde("fit", "counts.csv", "--out", ranks, ranks=ranks, settings=settings)
        assert losses(str(ranks)) == pytest.approx(losses("1"), rel=1e-9)
