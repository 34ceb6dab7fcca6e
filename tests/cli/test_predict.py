"""sample, forecast and evaluate, against exact answers."""

import json
import math
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from exact import Spiral, grid_filter, read_trials, write_trials
from harness import INPUTS, error_of, hsde, table

DECK = INPUTS / "ou_spiral.toml"
DATA = INPUTS / "data/ou_spiral"
Z95 = 1.6448536
FILTER_ONLY = ("--skip", "nelbo,forecast,spectra")
FORECAST_ONLY = ("--skip", "nelbo,filter,spectra")


def fit_spiral(out, settings=None):
    hsde("fit", DECK, "--out", out, settings=settings or {})
    return Path(out)


def scores(run, *flags, ranks=1):
    hsde("evaluate", run, "--out", "scored", *flags, ranks=ranks)
    return json.loads(Path("scored/scores.json").read_text())


def arrays(command, run, *flags, ranks=1):
    hsde(command, run, "--out", "out", *flags, ranks=ranks)
    with h5py.File("out/samples.h5" if command == "sample" else "out/forecast.h5") as file:
        return {name: file[name][()] for name in file if name != "internal"}


def numbers_of(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list):
        return [number for branch in tree for number in numbers_of(branch)]
    return [] if isinstance(tree, str) else [math.nan if tree is None else tree]


def noisy_paths(drift, first, rows, gap, diffusion, noise):
    rng = np.random.default_rng(1)
    x, states = np.array(first, dtype=float), []
    for _ in range(rows):
        states.append(x)
        for _ in range(50):
            x = x + drift(x) * gap / 50 + diffusion * (gap / 50) ** 0.5 * rng.normal(size=x.shape)
    values = np.stack(states, axis=1)
    return [(gap * np.arange(rows), y + noise * rng.normal(size=y.shape)) for y in values]


def spiral_series(times):
    rng, model = np.random.default_rng(2), Spiral()
    states = [np.sqrt(2.5) * rng.normal(size=2)]
    for lag in np.diff(times):
        mean, covariance = model.predict(states[-1], np.zeros((2, 2)), lag)
        states.append(mean + np.sqrt(covariance[0, 0]) * rng.normal(size=2))
    return np.array(states), np.array(states) + model.noise * rng.normal(size=(len(times), 2))


@pytest.fixture(scope="module")
def spiral(tmp_path_factory):
    return fit_spiral(tmp_path_factory.mktemp("spiral"))


@pytest.fixture(scope="module")
def wells(tmp_path_factory):
    """A neural drift fitted to a double well, with rows so far apart that the state may hop."""
    folder = tmp_path_factory.mktemp("wells")
    trials = noisy_paths(lambda x: 2 * x - 2 * x**3, [[1], [-1], [0.5], [-1]], 50, 0.5, 0.8, 0.2)
    write_trials(folder / "data.csv", trials)
    settings = {
        "data.holdout": 20,
        "model.drift.hidden": [8],
        "model.drift.weight_precision": 0.01,
        "model.observation.noise": 0.2,
        "model.fixed": ["observation.noise"],
        "train.steps": 500,
    }
    hsde("fit", folder / "data.csv", "--out", folder, settings=settings)
    return folder, trials


@pytest.fixture(scope="module")
def explosive(tmp_path_factory):
    settings = {"model.drift.matrix": [[1, 0], [0, 1]], "train.steps": 1}
    return fit_spiral(tmp_path_factory.mktemp("explosive"), settings)


@pytest.mark.parametrize(
    ("name", "noise", "known"),
    [("0.05", 0.05, 256.656158), ("1.0", 1, 560.618725), ("0.3_gaps", 0.3, 302.717055)],
)
def test_evidence_of_a_linear_model_is_exact(name, noise, known):
    data = DATA / f"noise_{name}.csv"
    run = fit_spiral("run", {"data.path": data, "model.observation.noise": noise, "train.steps": 1})
    result = scores(run, "--data", data)
    trials = read_trials(data)
    exact = sum(Spiral(noise).filter(*trial)[0].sum() for trial in trials)
    assert exact == pytest.approx(known, abs=1e-6)
    assert result["heldout_nll"] == pytest.approx(exact, abs=1e-7)
    assert result["filter"]["gaussian_nll"] == pytest.approx(exact, abs=1e-7)
    assert result["log_score"] == pytest.approx(
        -exact / sum(np.isfinite(y).sum() for _, y in trials)
    )
    gap = result["heldout_nelbo"] - exact
    assert gap > -4 * result["heldout_nelbo_se"]
    assert gap < 0.05


def test_a_trial_too_long_for_one_guide(spiral):
    values = np.random.default_rng(4).normal(size=(70000, 2))
    write_trials("long.csv", [(np.arange(len(values)), values)])
    result = scores(spiral, "--data", "long.csv", *FILTER_ONLY)
    assert result["heldout_nll"] == pytest.approx(result["filter"]["gaussian_nll"], abs=1e-5)


def test_held_out_rows_are_scored_given_the_fitted_ones():
    run = fit_spiral("run", {"data.holdout": 3, "data.holdout_trials": ["2", "5"]})
    result = scores(run, ranks=2)
    losses = [Spiral().filter(*trial)[0] for trial in read_trials(DATA / "noise_0.3.csv")]
    held = np.concatenate([loss if n in (2, 5) else loss[-3:] for n, loss in enumerate(losses)])
    assert (result["source"], result["rows"]) == ("holdout", len(held))
    assert result["heldout_nll"] == pytest.approx(held.sum(), abs=1e-7)
    assert result["heldout_nelbo"] == pytest.approx(held.sum(), abs=0.02)
    assert result["log_score_data_se"] == pytest.approx(held.std(ddof=1) / 2 / len(held) ** 0.5)


def test_training_data_are_scored_with_a_notice(spiral):
    assert "training data" in hsde("evaluate", spiral).stderr
    result = json.loads((spiral / "evaluate/scores.json").read_text())
    assert result["source"] == "training"
    assert result["heldout_nelbo"] == pytest.approx(366.481455, abs=0.02)


def test_particle_filter_agrees_with_a_grid_where_a_gaussian_does_not(wells):
    run, trials = wells
    exact = grid_filter(run / "results.h5", trials, 0.5)
    for flags, rows in [((), exact[:, -20:]), (("--data", run / "data.csv"), exact)]:
        result = scores(run, *flags, *FILTER_ONLY, "--particles", 1024)
        assert result["heldout_nll_se"] < 0.15
        allowance = 4 * result["heldout_nll_se"] + 0.05
        assert result["heldout_nll"] == pytest.approx(rows.sum(), abs=allowance)
        assert abs(result["filter"]["gaussian_nll"] - rows.sum()) > allowance


def test_scores_do_not_depend_on_the_ranks(wells):
    flags = ("--particles", 32, "--paths", 21, "--set", "train.steps=5")
    alone = numbers_of(scores(wells[0], *flags))
    for ranks in (2, 3):
        shared = numbers_of(scores(wells[0], *flags, ranks=ranks))
        np.testing.assert_allclose(shared, alone, rtol=1e-6, atol=1e-9)


def test_forecast_of_a_linear_model_is_the_kalman_filters(spiral):
    data = DATA / "noise_0.3_gaps.csv"
    hsde("forecast", spiral, "--data", data, "--horizon", 1.5, "--step", 0.5, "--paths", 8000)
    trials = read_trials(data)
    rows = table(spiral / "forecast/forecast.csv")
    assert len(rows) == 16 * 3 * 2
    for n, row in enumerate(rows):
        times, values = trials[int(row["trial"])]
        assert float(row["time"]) == pytest.approx(times[-1] + 0.5 * (1 + n // 2 % 3))
        d = ["y1", "y2"].index(row["channel"])
        mean, sd = (x[d] for x in Spiral().forecast(times, values, float(row["time"])))
        assert float(row["mean"]) == pytest.approx(mean, abs=0.02)
        for key, z in [("q05", -Z95), ("q50", 0), ("q95", Z95)]:
            assert float(row[key]) == pytest.approx(mean + z * sd, abs=0.11 * sd)


def test_forecast_uses_nothing_after_the_origin_on_any_ranks(wells):
    run, trials = wells
    flags = ("--from", 10.2, "--horizon", 1, "--paths", 51)
    expected = arrays("forecast", run, *flags)
    np.testing.assert_allclose(expected["time"], [10.7, 11.2] * 4)
    for ranks, first_changed, same in [(2, 10.2, True), (3, 10.2, True), (1, 9.9, False)]:
        changed = [(t[:30], (y + (t > first_changed)[:, None])[:30]) for t, y in trials]
        write_trials("changed.csv", changed)
        result = arrays("forecast", run, *flags, "--data", "changed.csv", ranks=ranks)
        for name in ("mean", "q05", "q95", "signal_covariance"):
            assert np.allclose(result[name], expected[name], rtol=1e-9) == same


def test_forecast_keeps_dates_and_ids_and_undoes_the_transform():
    lines = [f'"a, b",2024-02-{day},{math.exp(day / 10)}\n' for day in range(20, 29)]
    Path("data.csv").write_text("trial,date,count\n" + "".join(lines))
    walk = {
        "data.transform": "log",
        "model.drift": '{kind="linear",matrix=[[0]],offset=[0.1]}',
        "model.diffusion.scale": [0.5],
        "model.observation.noise": 0.01,
        "model.fixed": ["drift", "diffusion", "observation"],
        "train.steps": 1,
    }
    hsde("fit", "data.csv", settings=walk)
    hsde("forecast", "data.run", "--from", "2024-02-27", "--horizon", 3, "--paths", 20000)
    rows = table("data.run/forecast/forecast.csv")
    assert [row["time"] for row in rows] == ["2024-02-28", "2024-02-29", "2024-03-01"]
    assert {(row["trial"], row["channel"]) for row in rows} == {("a, b", "count")}
    assert float(rows[2]["q50"]) == pytest.approx(math.exp(3.0), rel=1e-3)
    assert float(rows[2]["mean"]) == pytest.approx(math.exp(3.0 + 3 * 0.25 / 2), rel=0.03)
    assert "YYYY-MM-DD" in error_of(hsde("forecast", "data.run", "--from", "01/02/2024", expect=2))


def test_rolling_scores_and_baselines():
    times = 0.25 * np.arange(400)
    states, values = spiral_series(times)
    write_trials("data.csv", [(times, values)])
    write_trials("truth.csv", [(times, states)])
    with h5py.File("truth.h5", "w") as file:
        file["time"], file["values"], file["channel"] = times, states, ["y1", "y2"]
    run = fit_spiral("run", {"data.path": Path.cwd() / "data.csv", "data.holdout": 200})
    flags = (*FORECAST_ONLY, "--origins", "199,210:390:10", "--leads", 4, "--paths", 2000)
    result = scores(run, *flags, "--truth", "truth.csv")["forecast"]
    from_hdf5 = scores(run, *flags, "--truth", "truth.h5", ranks=2)["forecast"]
    np.testing.assert_allclose(numbers_of(from_hdf5), numbers_of(result), rtol=1e-9)

    center = values[:200].mean(axis=0)
    before, after = values[:199] - center, values[1:200] - center
    step = np.linalg.lstsq(before, after, rcond=None)[0].T
    shock = (after - before @ step.T).T @ (after - before @ step.T) / (199 - 2)

    def linear(origin, lead):
        powers = [np.linalg.matrix_power(step, n) for n in range(lead + 1)]
        spread = sum(power @ shock @ power.T for power in powers[:-1])
        return center + powers[-1] @ (values[origin] - center), np.sqrt(np.diag(spread))

    methods = {
        "model": lambda o, n: Spiral().forecast(times[: o + 1], values[: o + 1], times[o + n]),
        "mean": lambda _o, _n: (center, values[:200].std(axis=0)),
        "persistence": lambda o, n: (values[o], np.sqrt(n * np.mean((after - before) ** 2, 0))),
        "linear": linear,
    }
    origins, leads = np.array([199, *range(210, 391, 10)]), np.arange(1, 5)
    targets = origins[:, None] + leads
    assert result["time_by_lead"] == pytest.approx(0.25 * leads)
    for name, method in methods.items():
        mean, sd = np.moveaxis([[method(o, n) for n in leads] for o in origins], 2, 0)
        z = (values[targets] - mean) / sd
        grid, width = np.linspace(-12, 12, 24001, retstep=True)
        below = np.cumsum(np.exp(-(grid**2) / 2)) * width / np.sqrt(2 * np.pi)
        crps = sd * ((below - (grid > z[..., None])) ** 2).sum(axis=-1) * width
        error = ((mean - states[targets]) ** 2).sum(axis=2)
        got, sampled = result[name], name == "model"
        close = 0.01 if sampled else 1e-7
        assert got["squared_error"] == pytest.approx(error.mean(), rel=close)
        assert got["squared_error_by_lead"] == pytest.approx(error.mean(axis=0), rel=close)
        assert got["crps_by_lead"] == pytest.approx(crps.sum(axis=2).mean(axis=0), rel=0.02)
        inside = np.abs(z) < Z95
        assert got["coverage"] == pytest.approx(inside.mean(), abs=0.02 if sampled else 1e-9)


@pytest.mark.parametrize("paths", [2, 4, 16, 256])
def test_crps_is_unbiased_with_few_paths(spiral, paths):
    times = 0.25 * np.arange(2000)
    values = spiral_series(times)[1]
    write_trials("data.csv", [(times, values)])
    flags = ("--data", "data.csv", "--origins", "10:1990:2", "--leads", 4, "--paths", paths)
    found = scores(spiral, *FORECAST_ONLY, *flags)["forecast"]["model"]["crps"]

    exact = []
    for origin in range(10, 1991, 2):
        past = slice(origin - 3, origin + 1)  # the filter forgets earlier rows
        _, *state = Spiral().filter(times[past], values[past])
        for lead in range(1, 5):
            mean, covariance = Spiral().predict(*state, 0.25 * lead)
            sd = np.sqrt(np.diag(covariance) + Spiral.noise**2)
            z = (values[origin + lead] - mean) / sd
            erf = np.array([math.erf(entry / 2**0.5) for entry in z])
            exact.append(sd @ (z * erf + (2**0.5 * np.exp(-(z**2) / 2) - 1) / np.pi**0.5))
    assert found == pytest.approx(np.mean(exact), rel=0.05 / max(paths, 4) ** 0.5 + 0.005)


@pytest.mark.parametrize("irregular", [False, True])
def test_spectra_of_model_and_data(spiral, irregular):
    gap = 0.25  # not that of the fitted data
    rng = np.random.default_rng(3)
    times = gap * (np.sort(rng.uniform(0, 3000, 3000)) if irregular else np.arange(3000))
    values = spiral_series(times)[1]
    values[rng.uniform(size=len(times)) < 0.1, 1] = np.nan
    write_trials("long.csv", [(times, values)])
    result = scores(spiral, "--data", "long.csv", "--skip", "nelbo,filter,forecast")["spectra"]
    assert result["lag"][1] == pytest.approx(gap, rel=0.35 if irregular else 1e-9)
    # Irregular lags are rounded, which averages the covariance over a gap.
    gap = result["lag"][1]
    lags = np.array(result["lag"])[1:, None] + gap * irregular * np.linspace(-0.495, 0.495, 100)
    exact = (2.5 / 2.59 * np.exp(-0.2 * lags) * np.cos(np.pi * lags)).mean(axis=1)
    frequency = np.array(result["frequency"])
    for source, error in [("model", 0.04), ("data", 0.25)]:
        assert np.abs(np.array(result[source]["autocorrelation"])[:, 1:] - exact).max() < error
        for spectrum in np.array(result[source]["spectrum"]):
            assert frequency[spectrum.argmax()] == pytest.approx(0.5, abs=0.03)
            variance = (spectrum[1:] + spectrum[:-1]).sum() / 2 * frequency[1]
            assert variance == pytest.approx(2.59, rel=error)


@pytest.mark.parametrize("step", [0.05, 3])
def test_prior_paths_have_the_exact_moments_at_any_step(spiral, step):
    flags = ("--paths", 8000, "--duration", 3, "--step", step)
    last = arrays("sample", spiral, *flags, "--initial", "4,-1")["latent"][:, -1]
    mean, covariance = Spiral().predict(np.array([4.0, -1]), np.zeros((2, 2)), 3)
    np.testing.assert_allclose(last.mean(axis=0), mean, atol=0.07)
    np.testing.assert_allclose(np.cov(last.T), covariance, atol=0.11)


def test_prior_paths_start_from_the_initial_law_on_any_ranks(spiral):
    flags = ("--paths", 8001, "--duration", 0.5, "--step", 0.5)
    latent = arrays("sample", spiral, *flags)["latent"]
    flow = Spiral().flow(0.5)
    joint = 2.5 * np.block([[np.eye(2), flow.T], [flow, np.eye(2)]])
    np.testing.assert_allclose(np.cov(latent.reshape(-1, 4).T), joint, atol=0.16)
    for ranks in (2, 3):
        np.testing.assert_array_equal(
            arrays("sample", spiral, *flags, ranks=ranks)["latent"], latent
        )


def test_a_rotation_is_not_inflated():
    rotation = {"model.drift.matrix": [[0, -20], [20, 0]], "model.diffusion.scale": [1e-3, 1e-3]}
    run = fit_spiral("run", {**rotation, "train.steps": 1})
    latent = arrays("sample", run, "--initial", "1,0", "--duration", 10, "--step", 5)["latent"]
    np.testing.assert_allclose(np.linalg.norm(latent, axis=2), 1, atol=0.04)  # after 32 turns


def test_diverging_paths_are_counted(explosive):
    flags = ("--paths", 200, "--duration", 21, "--step", 7)
    notice = hsde("sample", explosive, *flags, ranks=2).stderr
    with h5py.File(explosive / "sample/samples.h5") as file:
        lost = np.isnan(file["latent"][:, -1, 0]).sum()
        assert 0 < lost == file.attrs["diverged"] < 200
    assert f"{lost} of 200 paths diverged" in notice

    flags = ("--paths", 20, "--horizon", 21, "--step", 7)
    notice = hsde("forecast", explosive, *flags, ranks=2).stderr
    with h5py.File(explosive / "forecast/forecast.h5") as file:
        lost = file["diverged"][:].reshape(16, 3)
        np.testing.assert_array_equal(np.isnan(file["mean"][:, 0]), lost.ravel() == 20)
    assert lost[:, 0].sum() == 0 < lost[:, 2].sum() < 320
    assert f"{lost[:, 2].sum()} of 320 paths diverged" in notice


@pytest.mark.parametrize(
    "settings",
    [
        *({"correction.degree": degree} for degree in range(4)),
        {"correction.degree": 0, "correction.gauge": "symmetric"},
        {"posterior.kind": "amortized", "posterior.encoder_size": 8, "posterior.hidden": [16]},
    ],
    ids=str,
)
def test_posterior_paths_have_the_posteriors_marginals(settings):
    def van_der_pol(x):
        return np.c_[x[:, 1], 2 * (1 - x[:, 0] ** 2) * x[:, 1] - x[:, 0]]

    write_trials("data.csv", noisy_paths(van_der_pol, [[2, 0], [-1, 1]], 8, 0.5, 0.5, 0.4))
    model = {"model.drift.hidden": [8], "model.drift.weight_precision": 0.001, "train.steps": 200}
    hsde("fit", "data.csv", settings={**model, **settings})
    paths = 4000
    drawn = arrays("sample", "data.run", "--posterior", "--trial", 1, "--paths", paths)
    rows = [row for row in table("data.run/latent.csv") if row["trial"] == "1"]
    time, mean, sd = (
        np.array([float(row[key]) for row in rows]).reshape(-1, 2) for key in ("time", "mean", "sd")
    )
    np.testing.assert_allclose(drawn["time"], time[:, 0])
    z = (drawn["latent"] - mean) / sd
    assert np.abs(z.mean(axis=0)).max() < 4.5 / paths**0.5
    assert np.abs(z.std(axis=0) - 1).max() < 4.5 / (2 * paths) ** 0.5


def test_posterior_paths_have_the_smoothers_lagged_covariance(spiral):
    flags = ("--posterior", "--trial", 9, "--step", 0.2)
    drawn = arrays("sample", spiral, *flags, "--paths", 8000)
    mean, covariance = Spiral().smooth(*read_trials(DATA / "noise_0.3.csv")[9], drawn["time"])
    sd = np.sqrt(np.diag(covariance))
    z = (drawn["latent"].reshape(8000, -1) - mean) / sd
    assert np.abs(z.mean(axis=0)).max() < 0.06
    np.testing.assert_allclose(np.cov(z.T), covariance / np.outer(sd, sd), atol=0.07)
    few = arrays("sample", spiral, *flags, "--paths", 2, ranks=3)
    np.testing.assert_allclose(few["latent"], drawn["latent"][:2], rtol=1e-9)


@pytest.mark.parametrize(
    ("line", "named", "ranks"),
    [
        ("sample --paths 0", "--paths", 2),
        ("sample --step -1", "--step", 1),
        ("sample --duration 1e300", "--duration", 1),
        ("sample --initial 1,2,3", "--initial", 1),
        ("sample --posterior --trial 99", '"99"', 1),
        ("forecast --horizon nan", "--horizon", 1),
        ("forecast --horizon 1 --step 2", "--step", 1),
        ("forecast --horizon 1 --step 1e-12", "--step", 1),
        ("forecast --from soon", "--from", 1),
        ("forecast --from -1", "--from", 3),
        ("forecast --from 1e300", "--from", 1),
        ("forecast --set data.stride=2", "--data", 1),
        ("evaluate --particles 0", "--particles", 1),
        ("evaluate --paths 1", "--paths", 1),
        ("evaluate --leads 0", "--leads", 1),
        ("evaluate --origins 5:1", "--origins", 1),
        ("evaluate --origins 9", "--origins", 1),
        ("evaluate --skip all", "--skip", 1),
        ("evaluate --truth short.csv", "short.csv", 2),
        ("evaluate --data absent.csv", "absent.csv", 1),
        ("evaluate --set model.latent_dim=3", "model.latent_dim", 1),
    ],
)
def test_bad_flags_give_one_error(spiral, line, named, ranks):
    write_trials("short.csv", read_trials(DATA / "noise_0.3.csv")[:3])
    name, *flags = line.split()
    assert named in error_of(hsde(name, spiral, *flags, "--out", "out", ranks=ranks, expect=2))
    assert not Path("out").exists()


def test_no_command_overwrites_the_model(spiral):
    run = Path(shutil.copytree(spiral, "run"))
    before = {path: path.read_bytes() for path in run.glob("[!.]*") if path.is_file()}
    for name in ("sample", "forecast", "evaluate"):
        hsde(name, run, "--out", run)
    flags = ("--data", DATA / "noise_1.0.csv", "--out", run, "--force")
    assert "overwrite" in error_of(hsde("infer", run, *flags, expect=2))
    assert run / "results.h5" in before
    assert before == {path: path.read_bytes() for path in before}
