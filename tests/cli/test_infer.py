"""The posterior under a fixed model: natural-gradient steps, and L-BFGS where they do not apply."""

from pathlib import Path

import numpy as np
import pytest
from harness import INPUTS, NEURAL, hsde, losses, scores, summary
from runs import datasets, write_series

SERIES = {
    "ragged": ({"lengths": [1, 9, 1, 1, 25, 2, 1], "ragged": True}, {}),
    "one_long_trial": ({"lengths": [300]}, {"posterior.degree": 2}),
    "idle_ranks": ({"lengths": [2]}, {"posterior.degree": 1}),
    "rows_within_elements": ({"lengths": [40, 23]}, {"posterior.min_length": 2.5}),
}


@pytest.fixture
def model(in_empty_folder):
    write_series("train.csv", [40, 30], seed=1)
    hsde("fit", "train.csv", "--out", "model", settings=NEURAL | {"train.steps": 400})


def infer(out, *flags, ranks=1, settings=None):
    words = ("infer", "model", "--data", "new.csv", "--out", out, *flags)
    hsde(*words, ranks=ranks, settings=settings or {})
    return datasets(f"{out}/results.h5")


def assert_same_posterior(found, expected):
    for name in ("posterior/latent_mean", "posterior/latent_sd"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", SERIES)
def test_few_steps_converge_alike_on_any_ranks(model, name):
    series, settings = SERIES[name]
    write_series("new.csv", **series)
    expected = infer("1", settings=settings)
    assert summary("1")["converged"]
    assert summary("1")["steps"] <= 30
    for ranks in (2, 3):
        assert_same_posterior(infer(str(ranks), ranks=ranks, settings=settings), expected)
        np.testing.assert_allclose(losses(str(ranks)), losses("1"), rtol=1e-9)


def test_a_resumed_inference_repeats_the_steps(model):
    write_series("new.csv", [20, 3, 31, 9], ragged=True)
    expected = infer("straight")
    infer("cut", ranks=2, settings={"train.steps": 3})
    assert not summary("cut")["converged"]
    assert_same_posterior(infer("cut", "--resume", ranks=3), expected)
    np.testing.assert_allclose(losses("cut"), losses("straight"), rtol=1e-9)


def test_data_beyond_the_wall_leave_the_model_as_it_is(model):
    rows = write_series("new.csv", [40], seed=1) * [1, 1, 5, 5]
    np.savetxt("new.csv", rows, "%.17g", ",", header="trial,time,y0,y1", comments="")
    found = infer("first", ranks=2)
    for name, value in datasets("model/results.h5").items():
        assert not name.startswith("model/") or np.array_equal(found[name], value), name

    nelbo = pytest.approx(summary("first")["nelbo"], rel=2e-3)
    hsde("evaluate", "model", "--data", "new.csv", "--skip", "filter,forecast,spectra")
    assert scores("model")["heldout_nelbo"] == nelbo
    hsde("infer", "first", "--data", "new.csv", "--out", "second")
    assert summary("second")["nelbo"] == nelbo


def test_no_long_run_of_adam_does_better(model):
    write_series("new.csv", [20, 31, 9])
    infer("natural")
    infer("adam", settings={"train.optimizer": "adam", "train.steps": 5000})
    assert summary("natural")["nelbo"] <= summary("adam")["nelbo"] + 0.1


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_a_few_steps_reach_the_kalman_filters_bound(covariance):
    """This posterior is isotropic."""
    hsde("fit", INPUTS / "ou_spiral.toml", settings={"posterior.covariance": covariance})
    assert summary("ou_spiral.run")["nelbo"] == pytest.approx(366.481455, abs=0.01)
    assert summary("ou_spiral.run")["steps"] <= 15


def fit_nearly_exact_channel(noise, settings):
    """One of two states is seen, so the covariance is nearly singular at each row. Returns what
    the fit said, and how far its nELBO lies above -log p(y)."""
    _, time, y = write_series("data.csv", [12], channels=1).T
    model = {
        "train.optimizer": "lbfgs",
        "train.steps": 150,
        "model.fixed": '["drift", "diffusion", "observation", "initial"]',
        "model.drift": '{kind="linear", matrix=[[-0.5, 0], [0, -0.5]]}',
        "model.diffusion.scale": 1,
        "model.initial": "{mean=[0, 0], covariance=[[1, 0], [0, 1]]}",
        "model.observation": f"{{matrix=[[1, 0]], noise={noise}}}",
    }
    said = hsde("fit", "data.csv", ranks=2, settings={**model, **settings}).stderr
    covariance = np.exp(-abs(time - time[:, None]) / 2) + noise**2 * np.eye(12)
    exact = (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    return said, summary("data.run")["nelbo"] - exact


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-6])
def test_a_nearly_exact_channel_still_reaches_the_kalman_filters_bound(noise):
    said, gap = fit_nearly_exact_channel(noise, {})
    assert abs(gap) < 0.02
    assert "too coarse" not in said


def test_too_few_times_for_a_nearly_exact_channel_are_reported():
    said, gap = fit_nearly_exact_channel(1e-3, {"train.samples": 9})
    assert gap > 10
    assert said.count("train.samples above 9") == 1


@pytest.mark.parametrize(("noise", "handed_over"), [(1e-2, False), (1e-9, True)])
def test_steps_that_stall_are_handed_to_lbfgs(noise, handed_over, monkeypatch):
    """Rounding hides the least variance of the second. Only L-BFGS calls TAO."""
    monkeypatch.setenv("PETSC_OPTIONS", "-log_view :petsc.log")
    fit_nearly_exact_channel(noise, {})
    assert ("TaoSolve" in Path("petsc.log").read_text()) == handed_over
    assert losses("data.run")[-1] < losses("data.run")[0]


def test_times_are_added_as_a_learned_noise_falls():
    """A random walk, seen exactly. The first fit stops early, so the second must add them too."""
    y = np.cumsum(np.random.default_rng(3).normal(size=60))
    np.savetxt("walk.csv", np.c_[np.arange(60), y], header="time y", comments="")
    settings = {**NEURAL, "train.optimizer": "lbfgs"}
    hsde("fit", "walk.csv", settings={**settings, "train.steps": 2})
    assert summary("walk.run")["samples_per_step"] == 9 * 59
    said = hsde(
        "fit", "walk.csv", "--resume", ranks=2, settings={**settings, "train.steps": 600}
    ).stderr
    assert "too coarse" not in said
    assert summary("walk.run")["samples_per_step"] > 12 * 59
    assert summary("walk.run")["nelbo"] < losses("walk.run")[-1] + 3


def test_after_adam_the_posterior_is_finished_on_finer_elements():
    data = INPUTS / "data/predator_prey.csv"
    settings = {"model.drift.kind": "neural", "train.steps": 600}
    hsde("fit", data, "--out", "coarse", settings=settings | {"posterior.degree": 4})
    hsde("fit", data, "--out", "fine", settings=settings)
    coarse, fine = summary("coarse"), summary("fine")
    assert (fine["steps"], fine["diffusion"]) == (600, coarse["diffusion"])
    assert fine["nelbo"] < coarse["nelbo"] - 3 * (fine["nelbo_se"] + coarse["nelbo_se"])

    hsde("sample", "fine", "--posterior", "--paths", 4)
    Path("stored.toml").write_bytes(datasets("fine/results.h5")["deck"])
    hsde("fit", "stored.toml")
    assert summary("stored.run")["diffusion"] == fine["diffusion"]
