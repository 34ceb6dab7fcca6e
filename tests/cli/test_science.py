"""Fits whose answers are known. tests/validation/ has the long ones."""

import h5py
import numpy as np
import pytest
from cycles import period_and_lag
from exact import Spiral, read_trials, write_trials
from harness import INPUTS, NEURAL, hsde, public_data, summary, table


@pytest.mark.parametrize(
    ("name", "noise", "exact", "ranks"),
    [
        ("0.05", 0.05, 256.656158, 1),
        ("0.3", 0.3, 366.481455, 2),
        ("1.0", 1.0, 560.618725, 3),
        ("0.3_gaps", 0.3, 302.717055, 2),
    ],
)
def test_bound_of_a_linear_model_is_the_kalman_filters(name, noise, exact, ranks):
    data = INPUTS / f"data/ou_spiral/noise_{name}.csv"
    settings = {"data.path": data, "model.observation.noise": noise}
    hsde("fit", INPUTS / "ou_spiral.toml", ranks=ranks, settings=settings)
    fit = summary("ou_spiral.run")
    assert fit["converged"]
    assert -0.0004 <= (fit["nelbo"] - exact) / 16 <= 0.002
    assert fit["nelbo_se"] / 16 < 0.0004


@pytest.mark.parametrize("gauge", ["sqrt", "symmetric"])
def test_uncorrected_bound_is_loose(gauge):
    settings = {"correction.degree": 0, "correction.gauge": gauge}
    hsde("fit", INPUTS / "ou_spiral.toml", settings=settings)
    assert summary("ou_spiral.run")["nelbo"] > 366.481455 + 16


def test_inference_far_from_every_training_trial_is_the_kalman_smoother():
    hsde("fit", INPUTS / "ou_spiral.toml")
    times, values = read_trials(INPUTS / "data/ou_spiral/noise_0.3.csv")[0]
    values = values + np.array([Spiral().flow(t) @ [300, 0] for t in times])
    write_trials("far.csv", [(times, values)])
    hsde("infer", "ou_spiral.run", "--data", "far.csv", ranks=2)
    rows = table("ou_spiral.run/infer/latent.csv")
    mean, covariance = Spiral().smooth(times, values, np.unique([float(r["time"]) for r in rows]))
    assert [float(row["mean"]) for row in rows] == pytest.approx(mean, abs=0.1)
    assert [float(row["sd"]) for row in rows] == pytest.approx(np.diag(covariance) ** 0.5, rel=0.02)


def test_nile_variances_are_the_published_ones():
    hsde("fit", INPUTS / "nile.toml", "--data", public_data("nile.csv"))
    fit = summary("nile.run")
    assert fit["noise"][0] ** 2 == pytest.approx(15099, rel=0.01)
    assert fit["diffusion"][0] ** 2 == pytest.approx(1469.1, rel=0.01)


def test_rotifers_cycle_as_the_data_do():
    fit = ("fit", INPUTS / "rotifers.toml", "--data", public_data("C1.csv"))
    hsde(*fit, ranks=2)
    hsde("sample", "rotifers.run", "--paths", 512, "--duration", 120, "--step", 0.1, ranks=2)
    with h5py.File("rotifers.run/sample/samples.h5") as file:
        period, lag = period_and_lag(np.log(file["signal"]), 0.1)
    assert 6.1 <= period <= 7.2
    assert 1.2 <= lag <= 1.6
    assert summary("rotifers.run")["nelbo"] <= 282
    hsde(*fit, "--out", "plain", ranks=2, settings={"correction.degree": 0})
    assert summary("plain")["nelbo"] >= summary("rotifers.run")["nelbo"] + 25


def test_default_fit_converges_finds_the_noise_and_stays_bounded():
    hsde("fit", INPUTS / "predator_prey.toml", "--out", "run", ranks=2, settings=NEURAL)
    assert summary("run")["converged"]
    assert summary("run")["noise"] == pytest.approx([0.1, 0.1], rel=0.15)
    hsde("sample", "run", "--paths", 64, "--duration", 2000, "--step", 10, "--initial", "30,-30")
    with h5py.File("run/sample/samples.h5") as paths, h5py.File("run/results.h5") as results:
        data = results["data/values"][:]
        assert np.abs((paths["latent"][:, 1:] - data.mean(axis=0)) / data.std(axis=0)).max() < 10


def test_wall_leaves_room_for_a_trend():
    times = np.arange(200.0)
    rise = times + np.random.default_rng(0).normal(size=200)
    write_trials("rise.csv", [(times, rise[:, None])])
    hsde("fit", "rise.csv", settings=NEURAL)
    flags = ("--duration", 100, "--step", 100, "--initial", 200, "--fixed-parameters")
    hsde("sample", "rise.run", *flags)
    with h5py.File("rise.run/sample/samples.h5") as file:
        assert file["signal"][:, -1].mean() == pytest.approx(300, abs=15)


def test_one_trial_does_not_collapse_the_initial_law():
    hsde("simulate", "ou_spiral", "--trials", 1, "--observations", 100, "--duration", 20)
    hsde("fit", "ou_spiral/data.csv", settings={"model.drift.kind": "linear"})
    with h5py.File("data.run/results.h5") as file:
        spread = file["data/values"][:].std(axis=0)
        assert (np.diag(file["model/initial/covariance"]) ** 0.5 > spread / 2).all()


def test_network_is_switched_off_where_the_drift_is_linear():
    hsde("simulate", "ou_spiral", "--trials", 4, "--observations", 100, "--duration", 15)
    hsde("fit", "ou_spiral/data.csv", ranks=2, settings=NEURAL)
    with h5py.File("data.run/results.h5") as file:
        drift = file["model/drift"]
        slope = np.abs(drift["layer2/weight"]) @ np.abs(drift["layer1/weight"])
        assert slope.max() < 0.1
        assert drift["matrix"][:] == pytest.approx(
            np.array([[-0.2, -np.pi], [np.pi, -0.2]]), abs=0.3
        )
