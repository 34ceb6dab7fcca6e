"""A bare fit finds the model: on simulated series of each kind, on any ranks, across stops."""

import signal
import tomllib
from pathlib import Path

import numpy as np
import pytest
from harness import INPUTS, command, error_of, hsde, scores, summary, table
from runs import datasets, kill, running, wait_until

LINEAR = {"posterior.kind": "exact"}  # the first rung alone


def write(values, name="data.csv"):
    values = np.reshape(values, (len(values), -1))
    header = ",".join(["time", *(f"y{d}" for d in range(values.shape[1]))])
    rows = np.column_stack([np.arange(len(values)), values])
    np.savetxt(name, rows, "%.17g", ",", header=header, comments="")


def autoregression(random, count, *weights):
    values = random.normal(size=count + 100)
    for n in range(len(weights), len(values)):
        values[n] += np.dot(weights, values[n - len(weights) : n][::-1])
    return values[100:]


def seasonal(count=180):
    random = np.random.default_rng(1)
    phase = 2 * np.pi * np.arange(count) / 12
    season = 3 * np.sin(phase) + np.cos(2 * phase)
    return 0.1 * np.arange(count) + season + 0.3 * random.normal(size=count)


def deck_of(run):
    return tomllib.loads(datasets(f"{run}/results.h5")["deck"].decode())


def means(run, *flags):
    hsde("forecast", run, "--step", 1, *flags)
    return np.array([float(row["mean"]) for row in table(f"{run}/forecast/forecast.csv")])


@pytest.mark.parametrize("kind", ["memory", "oscillation", "walk", "season"])
def test_forecasts_are_near_the_best_and_their_bands_hold(kind):
    random = np.random.default_rng(2)
    # Each series, and the variance of the true model's error one row ahead.
    values, least = {
        "memory": (autoregression(random, 600, 0.7), 1),
        "oscillation": (autoregression(random, 600, 1.5, -0.85), 1),
        "walk": (np.cumsum(random.normal(size=600)), 1),
        "season": (seasonal(600), 0.09),
    }[kind]
    write(values)
    hsde("fit", "data.csv", settings={"data.holdout": 300} | LINEAR)
    hsde("evaluate", "data.run", "--leads", 1, "--origins", "299:598", "--skip", "spectra")
    found = scores("data.run")
    assert found["forecast"]["model"]["squared_error"] < 1.25 * least
    assert 0.84 < found["forecast"]["model"]["coverage"] < 0.96
    # One figure is by the Kalman sweep, and the other by the Gaussian filter.
    assert found["heldout_nelbo"] == pytest.approx(found["heldout_nll"], rel=1e-6)


def test_it_says_what_it_compared_and_draws_the_parts():
    write(seasonal())
    said = hsde("fit", "data.csv", ranks=2).stdout
    found = summary("data.run")
    for words in ("trend", "a cycle of period 12.0", "a network did not help"):
        assert words in found["model"]
    assert found["model"] in said
    assert all(entry["name"] in said and entry["states"] > 0 for entry in found["candidates"])
    linear, *networks = (entry["score"] for entry in found["candidates"] if entry["held_out"])
    assert linear < min(networks)
    assert "no warnings" in hsde("report", "data.run").stdout
    assert Path("data.run/report/parts.png").exists()
    assert "a cycle of period 12.0" in Path("data.run/report/report.html").read_text()


def test_the_stored_deck_gives_the_model_again_with_no_search():
    write(seasonal())
    hsde("fit", "data.csv", settings=LINEAR)
    Path("again.toml").write_bytes(datasets("data.run/results.h5")["deck"])
    hsde("fit", "again.toml")
    assert len(summary("again.run")["candidates"]) == 1
    assert deck_of("again.run")["model"] == deck_of("data.run")["model"]
    alone = means("data.run", "--fixed-parameters")
    assert means("again.run", "--fixed-parameters") == pytest.approx(alone, abs=0.05)


def test_a_forecast_is_the_mixture_of_the_winner_and_its_rivals():
    write(autoregression(np.random.default_rng(4), 60, 1.2, -0.5))
    hsde("fit", "data.csv", settings=LINEAR)
    stored = datasets("data.run/results.h5")
    groups = [name.removesuffix("share") for name in stored if name.endswith("/share")]
    shares = np.array([stored[group + "share"] for group in groups]).ravel()
    assert f"pool it with {len(groups)} close rivals" in summary("data.run")["model"]
    assert 0.3 < shares.sum() < 1
    assert 1 - shares.sum() >= shares.max()

    # Each stored deck names a structure, whose own fit has that member's mean.
    members = []
    for group in ["", *groups]:
        Path("one.toml").write_bytes(stored[group + "deck"])
        hsde("fit", "one.toml", "--force")
        members.append(means("one.run", "--fixed-parameters"))
    mixture = np.r_[1 - shares.sum(), shares] @ members
    pooled = means("data.run", "--paths", 4000)
    assert np.abs(pooled - mixture).max() < 0.5 * np.abs(members[0] - mixture).max()

    hsde("infer", "data.run", "--data", "data.csv")
    assert means("data.run/infer", "--paths", 4000) == pytest.approx(pooled)
    hsde("forecast", "data.run", "--step", 1, "--paths", 4000, "--out", "three", ranks=3)
    assert [float(row["mean"]) for row in table("three/forecast.csv")] == pytest.approx(pooled)
    for paths in (2, 3, 17):
        assert np.isfinite(means("data.run", "--paths", paths)).all()


def test_the_rivals_for_counts_stop_and_resume():
    random = np.random.default_rng(0)
    write(random.poisson(np.exp(0.5 * autoregression(random, 80, 0.8))[:, None], (80, 10)))
    settings = {"train.steps": 300}
    hsde("fit", "data.csv", "--out", "straight", settings=settings)
    assert "close rivals" in summary("straight")["model"]
    often = settings | {"checkpoint.every_seconds": 0}
    with running(command("fit", "data.csv", settings=often)) as job:
        wait_until(lambda: "rival 2/" in Path("log").read_text(), pause=0.001)
        kill([job.pid], signal.SIGTERM)
        assert job.wait(120) == 75
    assert "ladder/state" in datasets("data.run/checkpoint.h5")
    hsde("fit", "data.csv", "--resume", settings=settings)
    assert list(means("data.run")) == list(means("straight"))


def test_what_the_deck_sets_is_not_searched():
    write(seasonal())
    given = {"model.trend": "none", "model.periods": [7], "model.memory": 2}
    hsde("fit", "data.csv", settings=given | LINEAR)
    model = deck_of("data.run")["model"]
    assert (model["trend"], model["periods"], model["memory"]) == ("none", [7], 2)
    hsde("fit", "data.csv", "--force", settings={"model.latent_dim": 3, "train.steps": 2})
    assert summary("data.run")["candidates"] == []
    assert summary("data.run")["model"] == "a neural drift in 3 states"
    for more, cause in (
        ({"model.drift.kind": "polynomial"}, "model.drift.kind"),
        ({"model.observation.noise": 1}, "model.observation.noise"),
        ({"model.latent_dim": 3}, "model.latent_dim is 3"),
        ({"model.trend": "slop"}, '"slope"'),
    ):
        assert cause in error_of(hsde("check", "data.csv", settings=given | more, expect=2))


def test_tones_up_to_the_nyquist_rate_are_continued():
    random = np.random.default_rng(0)
    angles = 2 * np.pi * np.arange(45)[:, None] / [2.1, 5.3, 13.7]
    values = np.hstack([np.cos(angles), np.sin(angles)]) @ random.normal(size=(6, 6))
    write(values[:35])
    hsde("fit", "data.csv")
    assert means("data.run") == pytest.approx(values[35:].ravel(), abs=1e-4)


def test_a_network_wins_where_the_dynamics_are_not_linear():
    lines = (INPUTS / "data/lorenz/train.csv").read_text().splitlines()
    Path("data.csv").write_text("\n".join(lines[: 1 + 21 * 32]))
    hsde("fit", "data.csv", ranks=2, settings={"train.steps": 600})
    assert summary("data.run")["model"].startswith("a network")
    assert deck_of("data.run")["model"]["drift"]["kind"] == "neural"


def test_the_choice_does_not_depend_on_the_ranks():
    write(seasonal())
    for ranks in (1, 3):
        hsde("fit", "data.csv", "--out", ranks, ranks=ranks, settings=LINEAR)
    assert summary("3")["candidates"] == summary("1")["candidates"]
    assert means("3") == pytest.approx(means("1"), abs=1e-3)


def test_every_stage_stops_and_resumes():
    write(seasonal(72))
    settings = {"train.steps": 300, "checkpoint.every_seconds": 0}
    hsde("fit", "data.csv", "--out", "straight", settings={"train.steps": 300})
    hsde("fit", "data.csv", "--max-time", 1e-6, settings=settings, expect=75)
    for stage in ("search: step", "contest 2/"):
        with running(command("fit", "data.csv", "--resume", settings=settings)) as job:
            wait_until(lambda stage=stage: stage in Path("log").read_text(), pause=0.001)
            kill([job.pid], signal.SIGTERM)
            assert job.wait(120) == 75
        assert "ladder/state" in datasets("data.run/checkpoint.h5")
        assert np.isfinite(means("data.run")).all()
    hsde("fit", "data.csv", "--resume", settings={"train.steps": 300})
    assert summary("data.run")["candidates"] == summary("straight")["candidates"]
    assert summary("data.run")["fit"] == summary("straight")["fit"]


def test_an_exact_model_infers_and_samples_its_posterior():
    values = seasonal()
    write(values)
    write(values[:40], "new.csv")
    hsde("fit", "data.csv", settings=LINEAR)
    hsde("infer", "data.run", "--data", "new.csv", ranks=2)
    hsde("sample", "data.run/infer", "--posterior", "--paths", 2000, ranks=3)
    posterior = datasets("data.run/infer/results.h5")
    paths = datasets("data.run/infer/sample/samples.h5")["signal"]
    assert np.std(posterior["posterior/signal_mean"][:, 0] - values[:40]) < 0.35
    assert paths.mean(axis=0) == pytest.approx(posterior["posterior/signal_mean"], abs=0.02)
    assert paths.std(axis=0) == pytest.approx(posterior["posterior/signal_sd"], rel=0.1)


def test_few_rows_get_broad_bands_or_a_refusal():
    write([1.0, 2.0])
    assert "2 row(s)" in error_of(hsde("fit", "data.csv", ranks=2, expect=2))
    write([1.0, 2.0, 1.4, 1.9])
    hsde("fit", "data.csv")
    hsde("forecast", "data.run", "--horizon", 1)
    (row,) = table("data.run/forecast/forecast.csv")
    assert float(row["q05"]) < 1
    assert float(row["q95"]) > 2


@pytest.mark.parametrize(
    ("name", "maximum"),
    [
        ("faint", {"drift/matrix": -0.0447, "diffusion/scale": 0.192, "observation/noise": 2.046}),
        ("two_clocks", {"diffusion/scale": [0.702, 0, 0, 0.676]}),
    ],
)
def test_a_linear_drift_lands_on_the_known_maximum_of_the_likelihood(name, maximum):
    settings = {"model.drift.kind": "linear"}
    hsde("fit", INPUTS / f"data/known/{name}.csv", "--out", "run", settings=settings)
    assert summary("run")["converged"]
    stored = datasets("run/results.h5")
    for key, values in maximum.items():
        assert np.ravel(stored[f"model/{key}"]) == pytest.approx(values, rel=0.005)
