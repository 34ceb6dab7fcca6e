"""Models that the deck writes out, against closed forms and the Kalman filter."""

import json
import math
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import INPUTS, error_of, hsde, public_data, scores, summary, table
from simulated import heun, write_table

DECAY = "dx = -k * x dt\nx(0) = first\ny ~ normal(x, sd)\n"


def deck(equations, more="", data="data.csv"):
    text = f'[data]\npath = "{data}"\n[model]\nequations = """\n{equations}"""\n{more}\n'
    Path("deck.toml").write_text(text)
    return "deck.toml"


def estimates(run="deck.run", trial=""):
    rows = [row for row in table(Path(run, "parameters.csv")) if row["trial"] == trial]
    return {r["name"]: np.array([r["estimate"], r["low"], r["high"]], float) for r in rows}


def write_decay():
    time = np.arange(40) * 0.25
    values = 5 * np.exp(-0.4 * time) + 0.1 * np.random.default_rng(0).normal(size=40)
    write_table("data.csv", ["y"], 0.25, values[None, :, None])
    return time, values


def test_a_curve_gets_the_estimates_and_errors_of_least_squares():
    time, values = write_decay()
    point = np.array([5, 0.4])
    for _ in range(20):
        curve = np.exp(-point[1] * time)
        slopes = np.c_[curve, -point[0] * time * curve]
        point = point + np.linalg.lstsq(slopes, values - point[0] * curve, rcond=None)[0]
    sd = np.sqrt(np.mean((values - point[0] * curve) ** 2))
    errors = sd * np.sqrt(np.linalg.inv(slopes.T @ slopes).diagonal())

    result = hsde("fit", deck(DECAY))
    assert "their names: k, first" in result.stderr
    assert "95% interval" in result.stdout
    assert summary("deck.run")["converged"]
    found = estimates()
    assert [found[name][0] for name in ("first", "k", "sd")] == pytest.approx([*point, sd], 1e-3)
    assert [np.ptp(found[name]) / 3.92 for name in ("first", "k")] == pytest.approx(errors, 0.03)
    last = table("deck.run/posterior.csv")[-1]
    assert float(last["mean"]) == pytest.approx(point[0] * curve[-1], 1e-3)
    hsde("fit", "deck.toml", "--force", "--set", "model.parameters.k={start=0.1, high=0.3}")
    assert 0.29 < estimates()["k"][0] <= 0.3


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_linear_model_has_the_likelihood_smoother_and_forecast_of_the_kalman_filter(ranks):
    random = np.random.default_rng(0)
    matrix = np.array([[-0.3, -1], [1, -0.2]])
    states = heun(lambda z: z @ matrix.T, np.ones((2, 2)), 0.5, 0.4, 30, random)
    write_table("data.csv", ["y"], 0.4, states[..., :1] + 0.2 * random.normal(size=(2, 30, 1)))
    equations = (
        "du = (-0.3 * u - v) dt + 0.5 dW1\ndv = (u - 0.2 * v) dt + 0.1 dW1 + 0.4 dW\n"
        "u(0) = 1; v(0) = 1\ny ~ normal(u, 0.2)\n"
    )
    hsde("fit", deck(equations), ranks=ranks)
    known = {
        "model.drift": '{kind="linear", matrix=[[-0.3, -1], [1, -0.2]], offset=[0, 0]}',
        "model.diffusion": '{kind="full", scale=[[0.5, 0], [0.1, 0.4]]}',
        "model.observation": "{matrix=[[1, 0]], offset=[0], noise=0.2}",
        "model.initial": "{mean=[1, 1], covariance=[[1e-12, 0], [0, 1e-12]]}",
        "model.fixed": '["drift", "diffusion", "observation", "initial"]',
    }
    hsde("fit", "data.csv", settings=known)
    assert summary("deck.run")["nelbo"] == pytest.approx(summary("data.run")["nelbo"], abs=1e-3)
    with h5py.File("deck.run/results.h5") as ours, h5py.File("data.run/results.h5") as exact:
        for name in ("latent_mean", "latent_sd", "signal_mean", "signal_sd"):
            assert ours["posterior"][name][:] == pytest.approx(
                exact["posterior"][name][:], abs=1e-3
            )
        mean, sd = (exact["posterior"][name][:30] for name in ("latent_mean", "latent_sd"))

    hsde("sample", "deck.run", "--posterior", "--paths", 1000, ranks=ranks)
    with h5py.File("deck.run/sample/samples.h5") as file:
        assert file["latent"][:].mean(axis=0) == pytest.approx(mean, abs=0.06)
        assert file["latent"][:].std(axis=0) == pytest.approx(sd, abs=0.04)
    bands = []
    for run in ("deck.run", "data.run"):
        hsde("forecast", run, "--paths", 20_000, ranks=ranks)
        bands.append([[r["q05"], r["q95"]] for r in table(Path(run, "forecast/forecast.csv"))])
    assert np.array(bands[0], float) == pytest.approx(np.array(bands[1], float), abs=0.05)


def negative_binomial(y, mean, size=3):
    choose = math.lgamma(y + size) - math.lgamma(size) - math.lgamma(y + 1)
    return np.exp(choose - size * np.log1p(mean / size) - y * np.log1p(size / mean))


def normal(y, mean, sd):
    return np.exp(-(((y - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


LAWS = {
    "poisson(exp(x))": (4, lambda x: np.exp(4 * x - np.exp(x)) / 24),
    "negative_binomial(exp(x), 3)": (4, lambda x: negative_binomial(4, np.exp(x))),
    "binomial(5, logistic(x))": (4, lambda x: 5 * np.exp(4 * x) / (1 + np.exp(x)) ** 5),
    "lognormal(x, 0.3)": (4, lambda x: normal(np.log(4), x, 0.3) / 4),
    "student_t(x, 1, 3)": (2, lambda x: 6 * 3**0.5 / np.pi / (3 + (2 - x) ** 2) ** 2),
    "normal(0, exp(x / 2))": (2, lambda x: normal(2, 0, np.exp(x / 2))),
    "normal(x, 0.5)": ("<-1", lambda x: np.vectorize(math.erfc)((1 + x) / 0.5 / 2**0.5) / 2),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_likelihood_of_each_law_is_its_integral(law):
    cell, density = LAWS[law]
    Path("data.csv").write_text(f"time,z,y\n0,0,\n1,,{cell}\n")
    hsde("fit", deck(f"dx = 0.8 dW\nx(0) = 0.5\ny ~ {law}\nz ~ normal(0, 1)\n"))
    x, step = np.linspace(-8, 8, 4001, retstep=True)
    exact = -np.log(step * (normal(x, 0.5, 0.8) * density(x)).sum() * normal(0, 0, 1))
    assert summary("deck.run")["nelbo"] == pytest.approx(exact, abs=3e-3)


def test_effects_by_trial_are_those_of_the_analysis_of_variance_on_any_ranks():
    random = np.random.default_rng(0)
    values = random.normal(3, 1, (20, 1, 1)) + 0.5 * random.normal(size=(20, 5, 1))
    write_table("data.csv", ["y"], 1, values)
    deck("dx = 0 dt\nx(0) = level\ny ~ normal(x, sd)\n", 'by_trial = ["level"]')
    hsde("fit", "deck.toml")
    within = values.var(axis=1, ddof=1).mean()
    between = values.mean(axis=1).var() - within / 5
    found = [estimates()[name][0] for name in ("level", "sd(level)", "sd")]
    assert found == pytest.approx([values.mean(), between**0.5, within**0.5], 2e-3)
    weight = between / (between + within / 5)
    own, low, high = estimates(trial="7")["level"]
    assert own == pytest.approx(values.mean() + weight * (values[7].mean() - values.mean()), 1e-3)
    assert (high - low) / 3.92 == pytest.approx((weight * within / 5) ** 0.5, 0.01)
    hsde("forecast", "deck.run", "--trial", 7, "--fixed-parameters")
    assert float(table("deck.run/forecast/forecast.csv")[0]["mean"]) == pytest.approx(own, 0.01)

    hsde("fit", "deck.toml", "--out", "three", ranks=3)
    for trial in ("", "19"):
        for name, row in estimates(trial=trial).items():
            assert estimates("three", trial)[name] == pytest.approx(row, 1e-5)


def test_doses_of_a_nonmem_table_make_the_state_jump():
    random = np.random.default_rng(0)
    lines = ["ID,TIME,AMT,DV,EVID,WT"]
    for subject, weight in enumerate((50, 70, 90)):
        lines += [f"{subject},{time},100,.,1,{weight}" for time in (0, 6)]
        for time in (0.5, 2, 4, 6, 7, 9, 12):
            amount = sum(100 * np.exp(-0.2 * (time - given)) for given in (0, 6) if given < time)
            level = amount / (0.5 * weight) * np.exp(0.01 * random.normal())
            lines.append(f"{subject},{time},.,{level},0,{weight}")
    rows = sorted(lines[1:], key=lambda line: [float(cell) for cell in line.split(",")[:2]])
    Path("data.csv").write_text("\n".join([lines[0], *rows]))
    equations = "dA = -k * A dt + dose(AMT)\nA(0) = 0\nDV ~ lognormal(log(A / (v * WT)), sd)\n"
    hsde("fit", deck(equations, 'positive = ["A", "k", "v"]'), ranks=2)
    assert [estimates()[name][0] for name in ("k", "v")] == pytest.approx([0.2, 0.5], 0.02)

    Path("later.csv").write_text("time,AMT\n14,50\n")
    hsde("forecast", "deck.run", "--trial", 1, "--horizon", 4, "--step", 1, "--inputs", "later.csv")
    doses = ((0, 100), (6, 100), (14, 50))
    expected = [sum(a * np.exp(-0.2 * (t - s)) for s, a in doses if s < t) for t in range(13, 17)]
    means = [float(row["mean"]) for row in table("deck.run/forecast/forecast.csv")]
    assert means == pytest.approx(np.array(expected) / 35, 0.03)
    hsde("sample", "deck.run", "--paths", 1, "--step", 0.5, "--fixed-parameters")
    with h5py.File("deck.run/sample/samples.h5") as file:
        assert file["latent"][0, 0, 0] == pytest.approx(100 * np.exp(-0.1), 0.01)


def test_parameters_that_the_data_cannot_tell_apart_are_named():
    write_decay()
    result = hsde("fit", deck(DECAY.replace("k", "a * b"), 'positive = ["a", "b", "first"]'))
    assert "do not determine a, b:" in result.stderr
    assert estimates()["a"][0] * estimates()["b"][0] == pytest.approx(0.4, 0.03)


@pytest.mark.parametrize(("bend", "verdict"), [(0, "did not help"), (1, "a network beside them")])
def test_a_network_stays_only_if_the_equations_miss_something(bend, verdict):
    random = np.random.default_rng(0)
    states = heun(
        lambda x: 3 * bend * np.tanh(2 * x) - 2 * x, np.ones((4, 1)), 1.2, 0.1, 150, random
    )
    write_table("data.csv", ["y"], 0.1, states + 0.05 * random.normal(size=states.shape))
    equations = "dx = -k * x dt + s dW\ny ~ normal(x, 0.05)\n"
    hsde("fit", deck(equations, 'drift.kind = "neural"'))
    assert summary("deck.run")["model"].endswith(verdict)
    hsde("analyze", "deck.run")
    points = json.loads(Path("deck.run/analyze/analysis.json").read_text())["fixed_points"]
    stable = sorted(point["state"][0] for point in points if point["eigenvalues"][0][0] < 0)
    assert stable == pytest.approx([-1.49, 1.49] if bend else [0], abs=0.3)


def test_every_command_takes_such_a_run():
    hsde("fit", INPUTS / "lotka_volterra.toml", "--out", "run", settings={"data.holdout": 10})
    found = {name: row[0] for name, row in estimates("run").items()}
    hsde("analyze", "run")
    (center,) = json.loads(Path("run/analyze/analysis.json").read_text())["fixed_points"]
    rest = [found["death"] / found["conversion"], found["birth"] / found["predation"]]
    assert center["state"] == pytest.approx(rest, 1e-4)
    assert center["eigenvalues"][0][1] == pytest.approx((found["birth"] * found["death"]) ** 0.5)

    hsde("evaluate", "run", ranks=2)
    forecast = scores("run")["forecast"]
    assert forecast["model"]["crps"] < forecast["persistence"]["crps"] / 2
    assert 0.7 < forecast["model"]["coverage"] < 1
    assert scores("run")["heldout_nll"] == pytest.approx(scores("run")["heldout_nelbo"])
    hsde("infer", "run", "--data", INPUTS / "data/predator_prey.csv", ranks=2)
    assert estimates("run/infer")["birth"] == pytest.approx(estimates("run")["birth"])
    hsde("report", "run")
    page = Path("run/report/report.html").read_text()
    assert "95% interval" in page
    assert "<i>\N{GREEK SMALL LETTER SIGMA}</i>" in page
    assert {"series", "flow", "dynamics"} <= {path.stem for path in Path("run/report").iterdir()}


def test_a_stopped_fit_goes_on_to_the_same_end():
    write_decay()
    hsde("fit", deck(DECAY), "--out", "straight")
    hsde("fit", "deck.toml", "--max-time", 1e-6, expect=75)
    hsde("fit", "deck.toml", "--resume", settings={"train.steps": 20}, ranks=2)
    hsde("fit", "deck.toml", "--resume", ranks=3)
    assert table("deck.run/parameters.csv") == table("straight/parameters.csv")


def test_theophylline_has_the_estimates_of_pinheiro_and_bates():
    public_data("Theoph.csv")
    hsde("fit", INPUTS / "theophylline.toml", "--out", "run", ranks=2)
    found = {name: row[0] for name, row in estimates("run").items()}
    typical = np.log([found[name] for name in ("ke", "ka", "clearance")])
    assert typical == pytest.approx([-2.455, 0.466, -3.227], abs=0.05)
    assert [found["sd(ka)"], found["sd(clearance)"]] == pytest.approx([0.644, 0.167], 0.2)


@pytest.mark.parametrize(
    ("equations", "more", "words"),
    [
        (DECAY.replace("normal", "nromal"), "", "Did you mean normal?"),
        (DECAY.replace("y ~", "z ~"), "", '"z"'),
        (DECAY.replace("normal(x, sd)", "poisson(x)"), "", "needs a count"),
        (DECAY.replace("normal(x", "normal(log(-x * x)"), "", "no finite likelihood"),
        (DECAY, 'positive = ["frist"]', 'Did you mean "first"?'),
        (DECAY, 'fixed = ["k"]', "Give it a value"),
        (DECAY, 'by_trial = ["k"]', "several trials"),
        (DECAY, "parameters.k = { start = 3, high = 2 }", "strictly between"),
        (DECAY, "parameters.k = { strat = 3 }", "start = 1"),
        (DECAY, "latent_dim = 2", "model.latent_dim does not go"),
    ],
)
def test_a_bad_deck_gets_one_error(equations, more, words):
    write_decay()
    status = 3 if "finite" in words else 2
    assert words in error_of(hsde("fit", deck(equations, more), ranks=2, expect=status))


def test_a_drift_that_depends_on_the_time_has_no_fixed_points():
    time = np.arange(60)
    level = np.sin(time / 3) + 0.1 * np.random.default_rng(0).normal(size=60)
    np.savetxt("tide.csv", np.c_[time, level], delimiter=",", header="time,y", comments="")
    equations = "dx = rate * (sin(t / 3) - x) dt + sigma dW; y ~ normal(x, error)"
    hsde("fit", "tide.csv", settings={"model.equations": equations})
    assert "depends on t" in error_of(hsde("analyze", "tide.run", expect=2))
    hsde("report", "tide.run")
    assert not {"flow", "dynamics"} & {path.stem for path in Path("tide.run/report").glob("*.png")}
    assert "depends on t" in Path("tide.run/report/report.html").read_text()
