"""The Gaussian-process drift and the simulated posterior, against what is known of their data."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from cycle_drift import cycle_drift, stored_process, write_cycle
from harness import INPUTS, error_of, hsde, scores, summary, table
from runs import datasets, outcome, write_series

GP = {"model.drift.kind": "gp"}
SIMULATED = {"posterior.kind": "simulated", "posterior.encoder_size": 16, "posterior.hidden": [32]}


def test_the_bands_of_a_process_hold_the_drift_near_the_data_and_widen_away_from_them():
    states = write_cycle("data.csv", noise=0.1, seed=1)
    hsde("fit", "data.csv", ranks=2, settings=GP | {"train.steps": 800})
    mean, sd = stored_process("data.run", states)
    assert np.mean(np.abs(mean - cycle_drift(states)) < 1.645 * sd) > 0.8
    assert np.median(sd) < 0.1
    outside = 2.5 * states / np.linalg.norm(states, axis=1, keepdims=True)
    assert stored_process("data.run", outside)[1].min() > 5 * np.median(sd)

    hsde("report", "data.run", "--skip", "nelbo,filter,forecast,spectra")
    assert "the less is known of it" in Path("data.run/report/report.html").read_text()
    flow = datasets("data.run/report/numbers/flow.h5")
    mean, sd = stored_process("data.run", flow["position"])
    np.testing.assert_allclose(flow["drift"], mean, atol=1e-5)
    assert np.median(flow["drift_sd"] / sd) == pytest.approx(1, abs=0.15)

    def width(*flags):
        hsde("forecast", "data.run", "--horizon", 30, "--step", 30, "--paths", 400, *flags)
        return datasets("data.run/forecast/forecast.h5")["signal_covariance"].trace(0, 1, 2).sum()

    assert width() > 1.03 * width("--fixed-parameters")


def test_a_process_that_is_stopped_ends_as_a_straight_one():
    write_series("data.csv", [20, 13])
    settings = GP | {"model.drift.inducing_points": 8, "train.steps": 3000}
    hsde("fit", "data.csv", "--out", "straight", settings=settings)
    limit = summary("straight")["seconds"] / 2
    hsde("fit", "data.csv", "--max-time", limit, settings=settings, expect=75)
    hsde("fit", "data.csv", "--resume", settings=settings)
    assert outcome("data.run") == outcome("straight")
    Path("data.run/summary.json").unlink()
    hsde("fit", "data.csv", "--resume", settings=settings)
    assert summary("data.run")["fit"] == summary("straight")["fit"]


def test_a_process_takes_inputs_counts_and_new_data():
    random = np.random.default_rng(0)
    push = np.repeat(random.normal(size=30), 5)
    state = [0.0]
    for u in push[:-1]:
        state.append(0.6 * state[-1] + 0.4 * np.tanh(u) + 0.05 * random.normal())
    rows = np.c_[np.arange(150), random.poisson(200 * np.exp(state)), push]
    np.savetxt("data.csv", rows, "%.8g", ",", header="time,n,u", comments="")
    settings = {"data.inputs.columns": '["u"]', "model.observation.kind": "poisson"}
    hsde("fit", "data.csv", settings=GP | settings | {"data.holdout": 30, "train.steps": 600})
    hsde("evaluate", "data.run", "--skip", "spectra")
    forecast = scores("data.run")["forecast"]
    assert forecast["model"]["crps"] < 0.5 * forecast["mean"]["crps"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (GP | {"train.optimizer": "lbfgs"}, "trained by Adam"),
        (GP | {"train.precision": "single"}, "double precision"),
        (GP | {"model.diffusion.kind": "neural"}, "constant diffusion"),
        (GP | {"model.latent_dim": 30, "model.drift.inducing_points": 100}, "can have 68"),
        ({"model.drift.inducing_points": 10}, "does not use it"),
        (SIMULATED | {"train.optimizer": "natural"}, "trained by Adam"),
        (SIMULATED | {"posterior.hidden": []}, "hidden layer"),
        (SIMULATED | {"posterior.max_step": 1e-9}, "Raise posterior.max_step"),
    ],
)
def test_what_they_cannot_do_is_refused(settings, cause):
    write_series("data.csv", [20, 13])
    assert cause in error_of(hsde("fit", "data.csv", settings=settings, expect=2, ranks=2))


def test_the_simulated_bound_stays_above_the_kalman_filters_and_nears_it():
    exact = 366.481455
    settings = SIMULATED | {"train.optimizer": "adam", "train.steps": 1500}
    hsde("fit", INPUTS / "ou_spiral.toml", ranks=2, settings=settings)
    fit = summary("ou_spiral.run")
    assert 3 * fit["nelbo_se"] < fit["nelbo"] - exact < 0.15 * exact

    hsde("fit", INPUTS / "ou_spiral.toml", "--out", "smoothed")
    found, smoothed = (datasets(f"{run}/results.h5") for run in ("ou_spiral.run", "smoothed"))
    shared = np.isin(smoothed["posterior/time"], found["posterior/time"])
    mean, sd = (smoothed[f"posterior/latent_{name}"][shared] for name in ("mean", "sd"))
    assert np.median(np.abs(found["posterior/latent_mean"] - mean) / sd) < 0.4
    assert np.median(found["posterior/latent_sd"] / sd) == pytest.approx(1, abs=0.25)

    data = INPUTS / "data/ou_spiral/noise_0.3.csv"
    hsde("infer", "ou_spiral.run", "--data", data, settings={"posterior.kind": "simulated"})
    assert summary("ou_spiral.run/infer")["nelbo"] == pytest.approx(fit["nelbo"], rel=1e-9)


def test_simulated_marginals_can_have_two_modes():
    """In a double well, a path that is seen in one well and much later in the other."""
    Path("data.csv").write_text("time,x\n0,-1\n3,\n6,1\n")
    settings = SIMULATED | {
        "model.drift": '{kind="polynomial", degree=3, fixed_terms=["x: x = 2", "x: x^3 = -2"]}',
        "model.diffusion.scale": 0.9,
        "model.observation.noise": 0.3,
        "model.fixed": '["drift", "diffusion", "observation", "initial"]',
        "posterior.max_step": 0.05,
        "train.steps": 600,
    }
    hsde("fit", "data.csv", settings=settings)
    flags = ("--posterior", "--step", 3, "--paths", 2000)
    hsde("sample", "data.run", *flags, ranks=2)
    with h5py.File("data.run/sample/samples.h5") as file:
        paths = file["latent"][:, :, 0]
    left, barrier, right = (np.mean(np.abs(paths[:, 1] - at) < 0.25) for at in (-1, 0, 1))
    assert min(left, right) > 1.5 * barrier
    last = table("data.run/latent.csv")[-1]
    assert paths[:, 2].mean() == pytest.approx(float(last["mean"]), abs=0.05)
    hsde("sample", "data.run", *flags, "--out", "alone")
    np.testing.assert_array_equal(datasets("alone/samples.h5")["latent"][:, :, 0], paths)
