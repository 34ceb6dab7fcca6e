"""Poisson observations, with the log link and with a ceiling."""

import math
from pathlib import Path

import h5py
import numpy as np
import pytest
from exact import constant_log_score
from harness import INPUTS, error_of, hsde, losses, public_data, scores, summary, table
from simulated import explained_variance, heun, write_spike_counts, write_table

COUNTS = {"model.observation.kind": "poisson"}
LOGISTIC = {**COUNTS, "model.observation.link": "logistic"}


def write_counts(rate, trials=4, rows=150):
    """Of `rate`(a), for the six read-outs a of a noisy, damped rotation with unit variance."""
    random = np.random.default_rng(0)
    first = random.normal(size=(trials, 2))
    states = heun(lambda x: x @ [[-0.1, 0.5], [-0.5, -0.1]], first, 0.45, 1, rows, random)
    angles = np.arange(6)
    counts = random.poisson(rate(states @ [np.cos(angles), np.sin(angles)]))
    write_table("counts.csv", list("abcdef"), 0.5, counts.astype(float))
    return counts


def sampled_counts(run):
    hsde("sample", run, "--paths", 64, "--duration", 500, ranks=3)
    with h5py.File(f"{run}/sample/samples.h5") as file:
        return 0.5 * file["signal"][:]


def test_states_are_recovered_from_the_counts_of_50_neurons():
    states = write_spike_counts("counts.csv", trials=6, rows=100, seed=1)
    hsde("fit", "counts.csv", ranks=2, settings={**COUNTS, "model.latent_dim": 2})
    with h5py.File("counts.run/results.h5") as file:
        assert explained_variance(file["posterior/latent_mean"][:], states.reshape(-1, 2)) >= 0.9
        rates = file["posterior/signal_mean"][:].mean(axis=0)
        assert rates == pytest.approx(file["data/values"][:].mean(axis=0) / 0.05, rel=0.05)
    hsde("forecast", "counts.run", "--paths", 99)
    assert all(float(row["q95"]).is_integer() for row in table("counts.run/forecast/forecast.csv"))
    hsde("infer", "counts.run", "--data", "counts.csv", ranks=3)
    assert summary("counts.run/infer")["nelbo"] == pytest.approx(
        summary("counts.run")["nelbo"], rel=2e-3
    )


@pytest.mark.parametrize("ceiling", [None, 25])
def test_evidence_of_counts_is_their_integral(ceiling):
    """Trials of one row, so that p(y) is an integral over the initial law."""
    counts, exposures = [0, 3, 40, 700], [1, 0.5, 2, 30]
    rows = [f"{n},0,{y},{e}" for n, (y, e) in enumerate(zip(counts, exposures, strict=True))]
    Path("one.csv").write_text("\n".join(["trial,time,y,traps", *rows]))
    model = {
        "data.exposure": "traps",
        "model.observation": "{matrix=[[1.5]], offset=[0.7]}",
        **({"model.observation.ceiling": ceiling} if ceiling else {}),
        "model.initial": "{mean=[0], covariance=[[1]]}",
        "model.drift.kind": "linear",
        "train.steps": 0,
    }
    hsde("fit", "one.csv", settings=model)
    hsde("evaluate", "one.run", "--particles", 4096, "--skip", "nelbo", ranks=2)
    x, dx = np.linspace(-8, 8, 16001, retstep=True)
    exact = 0
    for y, exposure in zip(counts, exposures, strict=True):
        mean = exposure / (np.exp(-1.5 * x - 0.7) + 1 / (ceiling or np.inf))
        mass = np.exp(y * np.log(mean) - mean - math.lgamma(y + 1) - x**2 / 2)
        exact -= np.log(mass.sum() * dx / np.sqrt(2 * np.pi))
    assert scores("one.run")["heldout_nll"] == pytest.approx(exact, abs=0.02)
    assert 0 <= scores("one.run")["filter"]["gaussian_nll"] - exact < (0.2 if ceiling else 0.05)


@pytest.mark.parametrize(
    ("deck", "data"), [("songbird", "songbird_spikes.txt"), ("rodents", "rodents_controls.csv")]
)
def test_real_counts_beat_constant_rates(deck, data):
    hsde("fit", INPUTS / f"{deck}.toml", "--data", public_data(data), "--out", "run", ranks=2)
    hsde("evaluate", "run", "--skip", "nelbo,forecast,spectra", ranks=2)
    assert scores("run")["log_score"] > constant_log_score("run/results.h5") + 0.02


def test_a_value_that_is_no_count_is_refused():
    Path("bad.csv").write_text("time,a,b\n0,1,2\n1,0,2.5\n2,3,1\n")
    error = error_of(hsde("fit", "bad.csv", ranks=3, settings=COUNTS, expect=2))
    assert '"b" at time 1 is 2.5' in error
    logarithms = {**COUNTS, "data.transform": "log1p"}
    assert "data.transform" in error_of(hsde("fit", "bad.csv", settings=logarithms, expect=2))


def test_ceilings_are_found_and_keep_the_rates_near_the_counts():
    ceilings = np.array([20, 30, 50, 100, 200, 400])
    counts = write_counts(lambda a: ceilings / (1 + np.exp(1 - 2 * a)))
    settings = {**LOGISTIC, "model.latent_dim": 2, "train.steps": 1500}
    assert "far above" not in hsde("fit", "counts.csv", ranks=2, settings=settings).stderr
    with h5py.File("counts.run/results.h5") as file:
        assert 0.5 * file["model/observation/ceiling"][:] == pytest.approx(ceilings, rel=0.12)
    simulated = sampled_counts("counts.run")
    assert (simulated.max(axis=(0, 1)) < 1.12 * ceilings).all()
    assert simulated.mean(axis=(0, 1)) == pytest.approx(counts.mean(axis=(0, 1)), rel=0.15)
    hsde("infer", "counts.run", "--data", "counts.csv", ranks=3)
    assert -20 < summary("counts.run/infer")["nelbo"] - summary("counts.run")["nelbo"] < 2


def test_a_fixed_ceiling_stays_and_the_fit_is_alike_on_any_ranks():
    write_counts(lambda a: 9 / (1 + np.exp(-a)), trials=2, rows=30)
    given = {"model.observation.ceiling": 18, "model.fixed": "observation.ceiling"}
    for ranks in (1, 2, 3):
        settings = {**COUNTS, **given, "train.steps": 20}
        hsde("fit", "counts.csv", "--out", ranks, ranks=ranks, settings=settings)
        np.testing.assert_allclose(losses(str(ranks)), losses("1"), rtol=1e-9)
    with h5py.File("3/results.h5") as file:
        assert file["model/observation/ceiling"][:] == pytest.approx([18] * 6, rel=1e-12)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model.observation.ceiling": 9}, "are for counts"),
        ({**COUNTS, "model.observation.ceiling": "[9, 9]"}, "model.observation.ceiling"),
        ({**COUNTS, "model.observation": '{link="log", ceiling=9, kind="poisson"}'}, "has none"),
        ({**COUNTS, "model.observation.ceiling": 1e40}, "Lower it"),
    ],
)
def test_a_ceiling_that_cannot_apply_is_refused(settings, cause):
    write_counts(np.exp, trials=1, rows=10)
    assert cause in error_of(hsde("fit", "counts.csv", ranks=2, settings=settings, expect=2))


def test_rates_that_run_far_beyond_the_counts_are_reported():
    Path("counts.csv").write_text("time,a,b,effort\n0,3,1,1\n1,2,2,1\n2,2700,1000,1000\n")
    for growth, reported in ((0, False), (1, True)):
        settings = {
            "data.exposure": "effort",
            "model.observation": "{matrix=[[0.1], [1]], offset=[1, 0]}",
            "model.drift": f'{{kind="linear", matrix=[[0]], offset=[{growth}]}}',
            "model.diffusion.scale": 0.01,
            "model.initial": "{mean=[0], covariance=[[0.01]]}",
            "train.steps": 0,
        }
        hsde("fit", "counts.csv", "--force", settings=settings)
        for words in (["sample", "--duration", 8], ["forecast", "--horizon", 8]):
            said = hsde(words[0], "counts.run", *words[1:], ranks=3).stderr
            assert said.count('A path of "b" reaches') == reported
            assert ("at most 2." in said) == reported


def test_large_steady_counts_are_simulated_about_their_mean():
    """Zero counts lie hundreds of spreads away, so nothing may start from them."""
    counts = write_counts(lambda a: 1e5 * np.exp(0.01 * a), trials=2, rows=100)
    hsde("fit", "counts.csv", ranks=2, settings={**COUNTS, "model.latent_dim": 2})
    first = sampled_counts("counts.run")[:, 0]
    assert abs(first - counts.mean()).max() < 30 * counts.std()


def write_efforts(effort):
    """A rate that swings between 1 and 30, and the exposure `effort`(time, rate)."""
    time = np.arange(100.0)
    rate = 31 / (1 + np.exp(-3.4 * np.sin(time / 3)))
    exposure = effort(time, rate)
    counts = np.random.default_rng(0).poisson(rate * exposure)
    np.savetxt("counts.csv", np.c_[time, counts, exposure], header="time n effort", comments="")
    return {"data.exposure": "effort", "model.observation.link": "logistic"}


def test_a_ceiling_is_of_rates_where_the_effort_hides_them_from_the_counts():
    hsde("fit", "counts.csv", ranks=2, settings=write_efforts(lambda _, rate: 100 / rate))
    with h5py.File("counts.run/results.h5") as file:
        assert 28 < file["model/observation/ceiling"][0] < 70


def test_rows_of_much_effort_are_inferred_as_well_as_they_were_fitted():
    hsde("fit", "counts.csv", settings=write_efforts(lambda time, _: np.where(time < 60, 1, 1e3)))
    hsde("infer", "counts.run", "--data", "counts.csv", ranks=2)
    assert summary("counts.run/infer")["nelbo"] < summary("counts.run")["nelbo"] + 1
    few = {"train.samples": 9}
    assert (
        "too coarse" in hsde("evaluate", "counts.run", "--data", "counts.csv", settings=few).stderr
    )


def test_counts_above_a_ceiling_are_reported_by_each_command():
    write_counts(lambda a: np.full_like(a, 50), trials=1, rows=30)
    ceilings = {"model.observation.ceiling": "[110, 20, 110, 110, 110, 110]"}
    settings = {**COUNTS, **ceilings, "model.fixed": "observation.ceiling", "train.steps": 50}
    said = [hsde("fit", "counts.csv", ranks=3, settings=settings).stderr]
    for words in (["infer", "--data", "counts.csv"], ["forecast"], ["evaluate", "--skip", "nelbo"]):
        said.append(hsde(words[0], "counts.run", *words[1:], ranks=2).stderr)
    assert [text.count('counts of "b" lie far above') for text in said] == [1] * 4
