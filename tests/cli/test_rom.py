"""What reduced-order models need: dense data, block covariances, and Galerkin operators."""

import re

import h5py
import numpy as np
import pytest
from cycles import period_and_amplitude
from exact import write_trials
from harness import NEURAL, error_of, hsde, losses, summary
from simulated import exact_flow, write_table

TIMES = np.arange(400) * 0.05
CIRCLE = np.c_[np.cos(TIMES), np.sin(TIMES)]


def noisy(columns):
    return np.random.default_rng(0).normal(size=(len(TIMES), columns))


def elements(data, **settings):
    return int(
        re.search(r"(\d+) elements", hsde("check", data, settings=NEURAL | settings).stdout)[1]
    )


def test_elements_span_rows_only_where_the_data_are_smooth():
    np.savetxt("smooth.dat", np.c_[TIMES, CIRCLE])
    np.savetxt("rough.dat", np.c_[TIMES, CIRCLE + 0.1 * noisy(2)])
    assert elements("smooth.dat") < 40
    assert elements("rough.dat") == 399
    assert (
        elements("smooth.dat", **{"posterior.max_length": 0.06, "posterior.min_length": 0}) == 399
    )


def test_dense_data_without_noise_give_the_drift_and_a_notice():
    np.savetxt("smooth.dat", np.c_[TIMES, CIRCLE])
    settings = {"model.drift.kind": "linear", "train.optimizer": "lbfgs"}
    assert "at its floor" in hsde("fit", "smooth.dat", ranks=2, settings=settings).stderr
    with h5py.File("smooth.run/results.h5") as file:
        assert file["model/drift/matrix"][:] == pytest.approx(np.array([[0, -1], [1, 0]]), abs=1e-3)


def write_onset(path):
    """Stuart and Landau's oscillator from near rest, with its second harmonic and its shift."""
    time = np.arange(3000) * 0.1
    pair = 2 * np.exp(1j * time) / np.sqrt(1 + 1e4 * np.exp(-0.2 * time))
    modes = [pair.real, pair.imag, (pair**2).real, (pair**2).imag, abs(pair) ** 2]
    np.savetxt(path, np.column_stack([time, *modes]))


def test_harmonics_follow_the_leading_pair_onto_its_cycle():
    write_onset("onset.dat")
    settings = {"model.drift.leading_states": 2, "train.steps": 2000}
    hsde("fit", "onset.dat", ranks=2, settings=settings)
    start = ("--initial", "0.02,0,0,0,0")
    hsde("sample", "onset.run", "--paths", 4, "--duration", 400, "--step", 0.1, *start)
    with h5py.File("onset.run/sample/samples.h5") as file:
        paths = file["signal"][:, -1000:]
    for path in paths:
        assert period_and_amplitude(path[:, :2], 0.1) == pytest.approx((2 * np.pi, 2), rel=0.05)
        assert period_and_amplitude(path[:, 2:4], 0.1) == pytest.approx((np.pi, 4), rel=0.05)
    with h5py.File("onset.run/results.h5") as file:
        assert not file["model/drift/layer1/weight"][:, 2:].any()
        assert not file["model/drift/matrix"][:2, 2:].any()


def test_a_bare_fit_finds_the_surface_in_any_order_of_the_columns():
    time = np.arange(700) * 0.1
    radius = 2 / np.sqrt(1 + np.array([1e3, 1e2, 3e3, 10, 300])[:, None] * np.exp(-0.2 * time))
    # The turning slows as the orbit grows, which no linear model follows.
    phase = time - 0.1 * (np.cumsum(radius**2, axis=1) - radius**2 / 2) / 20
    pair = radius * np.exp(1j * (phase + np.arange(5)[:, None]))
    modes = np.dstack([radius**2 / 9, pair.imag, (pair**2).real / 9, pair.real, (pair**2).imag / 9])
    write_table("onsets.csv", list("abcde"), 0.1, modes)
    hsde("fit", "onsets.csv", ranks=2, settings={"data.holdout_trials": "[4]"})
    assert summary("onsets.run")["model"].startswith("a network in 2 states, read out by another")
    hsde("forecast", "onsets.run", "--trial", 4, "--from", 0, "--horizon", 69.9, "--step", 0.1)
    with h5py.File("onsets.run/forecast/forecast.h5") as file:
        assert np.linalg.norm(file["mean"][:] - modes[4, 1:], axis=1).mean() < 0.02


@pytest.mark.parametrize(
    ("flow", "states", "widest"), [("Stuart-Landau", 2, 0.002), ("Lorenz", 3, 0.5)]
)
def test_bands_on_exact_data_are_narrow_and_hold(flow, states, widest):
    values = exact_flow(flow, 17, np.random.default_rng(0))
    names, truth = list("abcde")[: values.shape[2]], values[5:, 1:501]
    write_table("flow.csv", names, 1, values[:5])
    write_table("starts.csv", names, 1, values[5:, :1])
    model = {"model.latent_dim": states, "model.diffusion.kind": "neural"}
    hsde("fit", "flow.csv", settings=model | {"train.optimizer": "least_squares"})
    assert (np.diff(losses("flow.run")) <= 0).all()
    ahead = ("--data", "starts.csv", "--horizon", 500, "--step", 1, "--paths", 64)
    assert "diverged" not in hsde("forecast", "flow.run", *ahead, ranks=2).stderr
    with h5py.File("flow.run/forecast/forecast.h5") as file:
        low, high = (file[name][:].reshape(truth.shape) for name in ("q05", "q95"))
    assert np.mean((low <= truth) & (truth <= high)) > 0.8
    assert np.median(high - low) < widest * truth.std()


@pytest.mark.parametrize("ranks", [1, 3])
def test_doubtful_channels_are_named(ranks):
    clean = noisy(3)
    write_trials("clean.csv", [(TIMES, clean)])
    assert "notice" not in hsde("check", "clean.csv", ranks=ranks).stderr
    values = np.c_[clean[:, :2], clean[:, 0] - 2 * clean[:, 1], 1e-16 * clean[:, 2], noisy(5)[:, 4]]
    values[266, 4] = 999
    write_trials("bad.csv", [(TIMES, values)])
    notices = hsde("check", "bad.csv", ranks=ranks).stderr
    assert "outliers" not in notices  # the fit gives them heavy tails, and names them then
    gaussian = {"model.observation.kind": "gaussian"}
    assert 'outliers: "y5" at time 13.3.' in hsde("check", "bad.csv", settings=gaussian).stderr
    assert 'round-off: "y4".' in notices
    assert 'earlier ones: "y3".' in notices


def test_marked_values_are_missing():
    values = noisy(2)
    for name, mark in (("marked", -999), ("blank", np.nan)):
        values[7, 1] = mark
        write_trials(f"{name}.csv", [(TIMES, values)])
        hsde("fit", f"{name}.csv", settings=NEURAL | {"data.missing": -999, "train.steps": 3})
    assert list(losses("marked.run")) == list(losses("blank.run"))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"posterior.covariance": "block", "posterior.block_size": 4},
        {"model.drift": '{kind="polynomial", energy_preserving=true}'},
        {"posterior.min_length": 0.3},
    ],
)
def test_many_modes_do_not_depend_on_the_ranks(settings):
    hsde(
        "simulate",
        "lorenz96",
        "--dimension",
        18,
        "--trials",
        1,
        "--observations",
        40,
        "--duration",
        2,
    )
    for ranks in (1, 2, 3):
        given = {"train.steps": 20, **({} if "model.drift" in settings else NEURAL), **settings}
        hsde("fit", "lorenz96/data.csv", "--out", ranks, ranks=ranks, settings=given)
        assert losses(str(ranks)) == pytest.approx(losses("1"), rel=1e-9)
    deck = hsde("check", "lorenz96/data.csv", settings=given).stdout
    assert f'covariance = "{settings.get("posterior.covariance", "diagonal")}"' in deck


def test_dense_data_do_not_depend_on_the_ranks():
    np.savetxt("smooth.dat", np.c_[TIMES, CIRCLE])
    for ranks in (1, 2, 3):
        hsde(
            "fit", "smooth.dat", "--out", ranks, ranks=ranks, settings=NEURAL | {"train.steps": 20}
        )
        assert losses(str(ranks)) == pytest.approx(losses("1"), rel=1e-9)


def write_lorenz96_operators(dim):
    quadratic = np.zeros((dim, dim, dim))
    for i in range(dim):
        quadratic[i, i - 1, (i + 1) % dim] += 1
        quadratic[i, i - 1, i - 2] -= 1
    with h5py.File("galerkin.h5", "w") as file:
        file.update(constant=np.full(dim, 8.0), linear=-np.eye(dim), quadratic=quadratic)


def test_galerkin_operators_are_the_starting_point():
    hsde("simulate", "lorenz96", "--dimension", 5, "--trials", 2)
    write_lorenz96_operators(5)
    plain = {
        "model.drift.kind": "polynomial",
        "model.drift.energy_preserving": "true",
        "train.steps": 0,
    }
    started = {**plain, "model.drift.operators": "galerkin.h5"}
    hsde("fit", "lorenz96/data.csv", "--out", "plain", settings=plain)
    hsde("fit", "lorenz96/data.csv", "--out", "started", ranks=2, settings=started)
    assert summary("started")["nelbo"] < summary("plain")["nelbo"]
    x = np.random.default_rng(1).normal(size=5)
    with h5py.File("started/results.h5") as file:
        drift = {
            name: file["model/drift"][name][:] for name in ("offset", "matrix", "terms", "powers")
        }
    found = (
        drift["offset"] + drift["matrix"] @ x + drift["terms"] @ (x ** drift["powers"]).prod(axis=1)
    )
    assert found == pytest.approx(
        (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8, abs=1e-9
    )

    write_lorenz96_operators(6)
    result = hsde("check", "lorenz96/data.csv", ranks=3, settings=started, expect=2)
    assert "/constant is [6]" in error_of(result)


def test_correction_too_large_for_the_memory_is_refused_with_its_size():
    write_trials("wide.csv", [(TIMES, noisy(300))])
    settings = {"model.latent_dim": 300, "correction.degree": 3}
    result = hsde("fit", "wide.csv", ranks=2, settings=settings, expect=2)
    assert re.search(r"needs about [\d.]+ GiB.*correction.degree", error_of(result))
