"""Heavy tails, log scales, limits, dispersed counts, and diffusion that depends on the state."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import INPUTS, error_of, hsde, scores, summary, table
from scipy import stats
from simulated import heun, write_table

KNOWN = INPUTS / "data/known"
LINEAR = {"posterior.kind": "exact"}  # spares the contest


def column(path, name):
    return np.array([float(row[name]) for row in table(path)])


def write_cells(cells, path="data.csv"):
    Path(path).write_text("time,y\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))


def noisy_ou(rows, noise, seed=0):
    """States of unit variance that relax at the rate 0.2, and their values."""
    random = np.random.default_rng(seed)
    states = heun(lambda x: -0.2 * x, np.zeros((1, 1)), 0.4**0.5, 1, rows, random).ravel()
    return states, states + noise * random.normal(size=rows)


@pytest.mark.parametrize("settings", [LINEAR, {"model.drift.kind": "linear"}])
def test_outliers_are_named_and_spoil_neither_states_nor_forecasts(settings):
    states, values = noisy_ou(150, 0.3)
    values[[0, 40, 77]] += 9
    values[-2:] = -9999
    write_cells(values)
    said = hsde("fit", "data.csv", ranks=3, settings=settings).stderr
    assert "marks of a missing value: -9999" in said
    assert '"y" at time 0, "y" at time 40, "y" at time 77, "y" at time 148, "y" at time 149' in said
    assert "heavy-tailed" in summary("data.run")["model"]
    assert np.std(column("data.run/posterior.csv", "mean") - states) < 0.35
    assert "at time 149" in hsde("forecast", "data.run", ranks=2).stderr
    assert abs(column("data.run/forecast/forecast.csv", "q95")).max() < 3.5

    write_cells([0.1, 0.3, 50, 0.2, 0.1], "new.csv")
    assert '"y" at time 2.' in hsde("infer", "data.run", "--data", "new.csv").stderr
    assert abs(column("data.run/infer/posterior.csv", "mean")).max() < 1
    hsde("sample", "data.run", "--posterior", "--paths", 2)
    with h5py.File("data.run/sample/samples.h5") as file:
        assert abs(file["signal"][:]).max() < 5


def test_a_wild_value_that_a_gaussian_model_follows_is_named():
    write_cells(noisy_ou(60, 0.3)[1])
    assert "outlier" not in hsde("fit", "data.csv", settings=LINEAR).stderr
    write_cells([0.1, 0.3, 0.2, 500], "new.csv")
    assert '"y" at time 3.' in hsde("forecast", "data.run", "--data", "new.csv", ranks=2).stderr


def test_a_log_scale_is_chosen_and_every_output_is_in_the_users_units():
    states, values = noisy_ou(200, 0.2)
    write_cells(np.exp(values))
    hsde("fit", "data.csv", ranks=2, settings={**LINEAR, "data.holdout": 40})
    assert "on a log scale for y" in summary("data.run")["model"]
    assert np.std(np.log(column("data.run/posterior.csv", "mean")) - states[:160]) < 0.25
    hsde("forecast", "data.run")
    assert column("data.run/forecast/forecast.csv", "q05").min() > 0

    logs = {**LINEAR, "data.holdout": 40, "data.transform": "log"}
    hsde("fit", "data.csv", "--out", "logs.run", settings=logs)
    for run in ("data.run", "logs.run"):
        hsde("evaluate", run, "--skip", "spectra", ranks=2)
    jacobian = summary("data.run")["nelbo"] - summary("logs.run")["nelbo"]
    assert jacobian == pytest.approx(values[:160].sum(), abs=0.01)
    jacobian = scores("data.run")["heldout_nll"] - scores("logs.run")["heldout_nll"]
    assert jacobian == pytest.approx(values[160:].sum(), abs=0.01)

    write_cells([1, 0, 2], "new.csv")
    assert "not positive" in hsde("forecast", "data.run", "--data", "new.csv").stderr


@pytest.mark.parametrize(
    ("law", "cells", "mass"),
    [
        (
            'kind="student_t", noise=0.4, dof=3',
            [0.3, 9, "<-1", "> 2"],
            lambda a: [
                stats.t.pdf(0.3, 3, a, 0.4),
                stats.t.pdf(9, 3, a, 0.4),
                stats.t.cdf(-1, 3, a, 0.4),
                stats.t.sf(2, 3, a, 0.4),
            ],
        ),
        (
            'kind="gaussian", noise=0.4, log_scale=["y"]',
            [0.3, 9, "<0.05"],
            lambda a: [
                stats.lognorm.pdf(0.3, 0.4, 0, np.exp(a)),
                stats.lognorm.pdf(9, 0.4, 0, np.exp(a)),
                stats.lognorm.cdf(0.05, 0.4, 0, np.exp(a)),
            ],
        ),
        (
            'kind="negative_binomial", size=2',
            [0, 3, 40],
            lambda a: [stats.nbinom.pmf(y, 2, 2 / (2 + np.exp(a))) for y in (0, 3, 40)],
        ),
        (
            'kind="binomial", trials=12',
            [0, 3, 12],
            lambda a: [stats.binom.pmf(y, 12, 1 / (1 + np.exp(-a))) for y in (0, 3, 12)],
        ),
    ],
)
def test_the_evidence_of_each_law_is_its_integral(law, cells, mass):
    """Trials of one row, so that p(y) is an integral over the initial law."""
    Path("one.csv").write_text("trial,time,y\n" + "".join(f"{y}t,0,{y}\n" for y in cells))
    model = {
        "model.observation": f"{{matrix=[[1.5]], offset=[0.7], {law}}}",
        "model.initial": "{mean=[0], covariance=[[1]]}",
        "model.drift.kind": "linear",
        "train.steps": 0,
    }
    hsde("fit", "one.csv", settings=model)
    hsde("evaluate", "one.run", "--particles", 4096, "--skip", "nelbo", ranks=2)
    x, dx = np.linspace(-8, 8, 16001, retstep=True)
    exact = -np.log(np.array(mass(1.5 * x + 0.7)) @ stats.norm.pdf(x) * dx).sum()
    assert scores("one.run")["heldout_nll"] == pytest.approx(exact, abs=0.03)
    assert -1e-5 < scores("one.run")["filter"]["gaussian_nll"] - exact < 0.1


def test_limits_keep_the_level_and_the_spread_that_missing_cells_would_lose():
    values = noisy_ou(300, 0.3, seed=1)[1]
    write_cells([f"{y}" if y > -0.3 else "<-0.3" for y in values])
    for settings in (LINEAR, {"model.drift.kind": "linear"}):
        hsde("fit", "data.csv", "--force", ranks=2, settings=settings)
        hsde("forecast", "data.run", "--horizon", 50, "--step", 50, "--paths", 4000)
        band = [column("data.run/forecast/forecast.csv", name)[0] for name in ("q05", "q95")]
        assert band == pytest.approx(np.quantile(values, [0.05, 0.95]), abs=0.4)
    counts = {"model.observation.kind": "poisson"}
    write_cells([3, "<2", 5, 7])
    assert "censored" in error_of(hsde("fit", "data.csv", "--force", settings=counts, expect=2))


def test_bare_counts_get_their_dispersion_and_bands_that_hold_the_rate():
    hsde("fit", KNOWN / "overdispersed.csv", "--out", "run", ranks=2)
    assert "negative binomial" in summary("run")["model"]
    mean, sd = (column("run/posterior.csv", name) for name in ("mean", "sd"))
    assert np.mean(abs(column(KNOWN / "overdispersed_truth.csv", "y") - mean) < 1.645 * sd) > 0.82


def test_an_outbreak_goes_on_growing():
    counts = np.random.default_rng(0).poisson(2 * np.exp(0.2 * np.arange(28)))
    write_cells(counts)
    hsde("fit", "data.csv", settings={"model.observation.kind": "poisson"})
    hsde("forecast", "data.run", "--horizon", 7, "--step", 7)
    assert column("data.run/forecast/forecast.csv", "q50")[0] > 2.5 * counts.max()


@pytest.mark.parametrize("states", [2, 3])
def test_the_bound_holds_and_the_correction_lowers_it_where_noise_depends_on_the_state(states):
    matrix = np.array([[-0.3, -2, 0], [2, -0.3, 1], [0, -1, -0.3]])[:states, :states]
    random = np.random.default_rng(states)
    x = random.normal(size=(12, states))
    rows = []
    for step in range(2000):
        if step % 100 == 0:
            rows.append(x + 0.3 * random.normal(size=x.shape))
        shock = 0.7 * np.exp(0.6 * np.tanh(x)) * random.normal(size=x.shape)
        x = x + 0.005 * x @ matrix.T + 0.005**0.5 * shock
    write_table("data.csv", list("abc")[:states], 0.5, np.stack(rows, axis=1))
    model = {"model.drift.kind": "linear", "model.diffusion.kind": "neural", "train.steps": 800}
    hsde("fit", "data.csv", ranks=2, settings=model)
    hsde("evaluate", "data.run", "--skip", "forecast,spectra", "--particles", 256, ranks=2)
    found = scores("data.run")
    assert -3 * found["bound_gap_se"] < found["bound_gap"] < 0.1 * found["values"]
    uncorrected = {"correction.degree": 0, "train.steps": 100}
    hsde("infer", "data.run", "--data", "data.csv", ranks=2, settings=uncorrected)
    assert summary("data.run/infer")["nelbo"] > summary("data.run")["nelbo"] + 20


def test_the_report_says_which_assumptions_fail():
    walk = {"model.memory": 0, "model.trend": "level", "model.periods": "[]", **LINEAR}
    gaussian = {"model.observation": '{kind="gaussian", log_scale=[]}', **LINEAR}
    counts = np.random.default_rng(0).negative_binomial(2, 0.1, 400)
    poisson = {
        "model.observation": '{kind="poisson", matrix=[[0.01]], offset=[2.9]}',
        "model.fixed": '["observation", "diffusion"]',
        "model.diffusion.scale": 0.1,
        "train.steps": 100,
    }
    values = noisy_ou(600, 0.2)[1]
    for cells, settings, expected in (
        (values, LINEAR, None),
        (np.sin(np.arange(600) / 3) + 0.1 * values, walk, "correlated in time"),
        (np.exp(values), gaussian, "depends on its level"),
        (counts, poisson, "scatter more"),
    ):
        write_cells(cells)
        hsde("fit", "data.csv", "--force", settings=settings)
        result = hsde("report", "data.run", "--skip", "nelbo,filter,forecast,spectra")
        said = result.stdout + result.stderr
        assert (expected or "no warnings") in said


def test_a_model_without_states_is_refused():
    write_cells(noisy_ou(100, 0.2)[1])
    white = {"model.memory": 0, "model.trend": "none", "model.periods": "[]"}
    assert "no states" in hsde("fit", "data.csv", settings=white, expect=2, ranks=2).stderr
