"""The Python package gives the program's numbers, and behaves as a notebook's user expects."""

import json
import os
import signal
import subprocess
import sys
import tomllib
import warnings
from datetime import timedelta
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from harness import INPUTS, MPIRUN, PROGRAM, ROOT, code_blocks, error_of, scores, summary
from harness import hsde as program
from runs import running, wait_until, write_series

PACKAGE = PROGRAM.parents[1] / "python"
sys.path.insert(0, str(PACKAGE))
import hsde  # noqa: E402

EXACT = {"posterior.kind": "exact"}
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def children_find_the_package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))


def read(path, **options):
    return pd.read_csv(path, float_precision="round_trip", **options)


def same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_dtype=False)


def python(script, ranks=1):
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    done = subprocess.run(
        [*launcher, sys.executable, "-B", "-c", script],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    return done.stdout


def monthly(rows=72):
    noise = np.random.default_rng(0).normal(0, 0.3, rows)
    dates = pd.date_range("2010-01-01", periods=rows, freq="MS")
    return pd.Series(3 * np.sin(np.arange(rows) * np.pi / 6) + noise, dates, name="sales")


def test_every_call_gives_what_its_command_writes():
    write_series("data.csv", [30, 25, 20], ragged=True)
    write_series("new.csv", [12], seed=1)
    settings = {"model.drift.hidden": [6], "train.steps": 200, "data.holdout": 4}
    model = hsde.fit(read("data.csv"), settings, progress=False)
    assert not list(Path().glob("*.run"))
    program("fit", "data.csv", settings=settings)
    for key in ("fit", "nelbo", "model", "channels"):
        assert model.summary[key] == summary("data.run")[key]
    same(model.posterior(), read("data.run/posterior.csv"))
    same(model.posterior(latent=True), read("data.run/latent.csv"))

    program("forecast", "data.run", "--horizon", 3, "--step", 1, "--trial", 1, "--seed", 4)
    same(model.forecast(3, 1, trials=1, seed=4), read("data.run/forecast/forecast.csv"))
    program("forecast", "data.run", "--data", "new.csv", "--from", 5)
    same(model.forecast(data=read("new.csv"), origin=5), read("data.run/forecast/forecast.csv"))
    program("infer", "data.run", "--data", "new.csv")
    same(model.infer(read("new.csv")).posterior(), read("data.run/infer/posterior.csv"))
    program("evaluate", "data.run", "--skip", "spectra,nelbo", "--truth", "data.csv")
    assert model.evaluate(skip=["spectra", "nelbo"], truth=read("data.csv")) == scores("data.run")
    program("analyze", "data.run")
    assert model.analyze() == json.loads(Path("data.run/analyze/analysis.json").read_text())
    program("sample", "data.run", "--paths", 3, "--duration", 4, "--step", 2)
    paths = model.sample(3, 4, 2)
    assert list(paths.loc[2].index) == [0, 2, 4]
    with h5py.File("data.run/sample/samples.h5") as file:
        np.testing.assert_array_equal(paths.to_numpy().reshape(3, 3, 2), file["signal"])


def test_a_run_of_either_side_opens_in_the_other():
    monthly().to_csv("data.csv", index_label="time")
    program("fit", "data.csv", ranks=2, settings=EXACT)
    program("forecast", "data.run")
    expected = read("data.run/forecast/forecast.csv", parse_dates=["time"])
    hsde.load("data.run").save("copy")
    same(hsde.load("copy").forecast(), expected)
    hsde.fit(monthly(), EXACT, out="made", progress=False)
    program("forecast", "made")
    found = read("made/forecast/forecast.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    with pytest.raises(hsde.InputError, match="already holds a run"):
        hsde.fit(monthly(), EXACT, out="made")


def test_dates_and_their_zone_are_kept():
    series = monthly(60)
    series.index = pd.date_range("2021-03-25 12:00", periods=60, freq="60min", tz="Europe/Paris")
    model = hsde.fit(series, EXACT, progress=False)
    assert list(model.posterior().time) == list(series.index)
    ahead = model.forecast(timedelta(hours=4), timedelta(hours=1))
    assert list(ahead.time.dt.hour) == [0, 1, 3, 4]  # the clocks go forward
    with pytest.warns(hsde.Notice, match="fitted to such rows"):
        assert model.forecast(origin=series.index[30]).time[0] == series.index[31]


@pytest.mark.parametrize(
    "step",
    [
        pd.offsets.MonthBegin(),
        pd.offsets.MonthEnd(),
        pd.offsets.QuarterEnd(),
        pd.offsets.YearBegin(),
        pd.DateOffset(months=1),
        pd.offsets.Day(30),
    ],
    ids=str,
)
def test_a_forecast_keeps_to_the_calendar(step):
    dates = pd.date_range("1987-05-15", periods=40, freq=step)
    model = hsde.fit(monthly(30).set_axis(dates[:30]), EXACT, progress=False)
    assert list(model.forecast().time) == list(dates[30:])
    assert list(model.forecast(dates[33] - dates[29]).time) == list(dates[30:34])
    if step != pd.offsets.Day(30):
        assert model.forecast(origin=dates[31] + timedelta(days=1)).time[0] == dates[32]


def test_every_form_of_a_table_is_read_alike():
    values = monthly(40).to_numpy()
    years = np.arange(1950, 1990)
    frame = pd.DataFrame({"time": years, "y1": values})
    frame.to_csv("data.csv", index=False)
    expected = hsde.fit("data.csv", EXACT, progress=False).summary["fit"]
    padded = pd.concat([frame, frame], ignore_index=True).iloc[40:].sample(frac=1, random_state=0)
    for data, time in (
        (frame, None),
        (frame.set_index("time"), None),
        (frame.set_index("time", drop=False), None),
        (frame.set_index("time").to_xarray(), None),
        (frame.astype({"y1": "Float64"}), None),
        (padded.sort_values("time"), None),
        (pd.Series(values, years, name="y1"), None),
        (values, years),
        (values.tolist(), years),
    ):
        assert hsde.fit(data, EXACT, time=time, progress=False).summary["fit"] == expected


def test_equations_inputs_parameters_and_the_drift():
    random = np.random.default_rng(0)
    push = np.repeat(random.normal(size=21), 10)
    state = [0.0]
    for u in push[:199]:
        state.append(2 * u + (state[-1] - 2 * u) * np.exp(-0.5) + 0.08 * random.normal())
    frame = pd.DataFrame({"time": range(200), "y": state, "u": push[:200]})
    settings = {
        "model.equations": "dx = k * (gain * u - x) dt + s dW\ny ~ normal(x, sd)",
        "model.parameters": {"k": {"start": 1, "low": 0}, "gain": 1, "s": 0.2, "sd": 0.01},
        "model.fixed": ["sd"],
        "model.positive": ["s"],
        "data.inputs.stamped": "start",
    }
    model = hsde.fit(frame, settings, out="run", progress=False)
    same(model.parameters, read("run/parameters.csv"))
    k, gain = model.parameters.set_index("name").estimate[["k", "gain"]]
    assert (k, gain) == pytest.approx((0.5, 2), rel=0.05)
    x = np.array([-1.0, 3.0])
    np.testing.assert_allclose(model.drift(x, [0.5]), k * (gain * 0.5 - x))
    assert (model.drift_sd(x, [0.5]) > 0).all()
    later = pd.DataFrame({"time": [199, 240], "u": [1.0, 1.0]})
    assert model.forecast(30, 30, inputs=later)["mean"][0] == pytest.approx(gain, abs=0.05)


def test_the_parameters_of_a_linear_model_have_intervals():
    model = hsde.fit(read(INPUTS / "data/ou_spiral/noise_0.3.csv"), {"model.drift.kind": "linear"})
    turn = model.parameters.set_index("name").loc["drift.matrix[1, 0]"]
    assert turn.low < np.pi < turn.high < turn.low + 1.5
    np.testing.assert_allclose(
        model.drift([1, 0]), model.arrays["drift.matrix"][:, 0] + model.arrays["drift.offset"]
    )
    with pytest.raises(hsde.InputError, match="2 state"):
        model.drift([1, 2, 3])


def test_errors_have_the_programs_text_and_notices_are_warnings():
    frame = monthly().rename_axis("time").reset_index()
    frame.to_csv("data.csv", index=False)
    with pytest.raises(hsde.InputError) as raised:
        hsde.fit(frame, {"model.memry": 2})
    said = error_of(program("fit", "data.csv", settings={"model.memry": 2}, expect=2))
    assert said == f"hsde: error: {raised.value}"
    with pytest.raises(ValueError, match="needs its times"):
        hsde.fit(frame.sales.to_numpy())
    with pytest.warns(hsde.Notice, match="place") as caught:
        assert "1: sales" in hsde.check(frame.assign(place="north"))
    assert caught[0].filename == __file__


def test_the_report_shows_in_a_notebook_and_keeps_names_as_text():
    model = hsde.fit(monthly().rename('"><script>'), EXACT, progress=False)
    report = model.report(skip=["nelbo", "filter"])
    assert {"series", "skill"} <= report.pictures.keys()
    assert "<script>" not in report.page + report._repr_html_()
    picture = model.plot()
    assert not list(Path().iterdir())
    picture.save("series.png")
    assert Path("series.png").read_bytes().startswith(b"\x89PNG")
    model.save("run")
    hsde.load("run").report(skip=["nelbo", "filter", "forecast", "spectra"])
    assert Path("run/report/report.html").exists()


def test_a_report_is_of_its_own_data_after_its_folder_has_been_used_again():
    model = hsde.fit(monthly(), EXACT, progress=False)
    first = model.infer(monthly()[:30], out="new", progress=False)
    model.infer(monthly()[30:], out="new", progress=False)
    skip = ["nelbo", "filter", "forecast", "spectra"]
    assert first.report(skip=skip).pictures["series"] == first.plot()


def test_an_inference_keeps_the_uncertainty_of_a_drift_that_had_an_encoder():
    write_series("data.csv", [9, 8])
    settings = {"model.drift.kind": "gp", "posterior.kind": "simulated", "train.steps": 120}
    model = hsde.fit("data.csv", settings | {"posterior.hidden": [8]}, progress=False)
    assert (model.drift_sd([0, 1]) > 0).all()
    with warnings.catch_warnings(action="ignore"):
        inferred = model.infer("data.csv", {"train.steps": 5}, progress=False)
    np.testing.assert_array_equal(inferred.drift_sd([0, 1]), model.drift_sd([0, 1]))


def test_ctrl_c_stops_with_a_checkpoint_from_which_the_fit_goes_on():
    write_series("data.csv", [20, 13])
    script = """
import hsde, pandas
settings = {"model.drift.hidden": [4], "train.steps": 10**8}
try:
    hsde.fit(pandas.read_csv("data.csv", float_precision="round_trip"), settings, out="run")
except KeyboardInterrupt:
    steps = hsde.load("run").summary["steps"]
    model = hsde.fit("data.csv", settings | {"train.steps": steps + 5}, out="run", resume=True)
    print(model.summary["status"], model.summary["steps"] - steps)
"""
    with running([sys.executable, "-B", "-c", script]) as job:
        wait_until(lambda: "loss" in Path("log").read_text() or job.poll() is not None)
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 0, Path("log").read_text()
    assert "finished 5" in Path("log").read_text()


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_communicator_shares_the_fit(ranks):
    write_series("data.csv", [30, 25, 20])
    script = """
import hsde, pandas
from mpi4py import MPI
world = MPI.COMM_WORLD
team = world.Split(world.rank // 2)
frame = pandas.read_csv("data.csv")
settings = {"model.drift.hidden": [4], "train.steps": 30}
shared = hsde.fit(frame, settings, comm=team, out=f"run{world.rank // 2}", progress=False)
assert shared.summary["ranks"] == team.size
alone = hsde.fit(frame, settings, progress=False)
pandas.testing.assert_frame_equal(shared.forecast(), alone.forecast(), rtol=1e-6)
report = shared.report(skip=["nelbo", "filter", "forecast", "spectra"])
assert bool(report.page) == bool(shared.plot()) == (team.rank == 0)
try:
    hsde.fit(frame[:0].reindex([0]), comm=team)
except hsde.InputError:
    print("refused", flush=True)
"""
    assert python(script, ranks).count("refused") == ranks


def test_the_program_still_runs_from_a_python_that_has_started_mpi():
    write_series("data.csv", [20])
    line = " ".join([*MPIRUN, "-n", "2", str(PROGRAM), "check", "data.csv"])
    python(f"import hsde, os; hsde.check('data.csv'); assert os.system({line!r}) == 0")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_every_snippet_of_the_page_runs(page):
    os.symlink(INPUTS, "inputs")
    os.symlink(INPUTS / "data/predator_prey.csv", "counts.csv")
    blocks = code_blocks(ROOT / page, "python")
    assert blocks
    python("".join(block for block in blocks if "mpi4py" not in block))
    for block in blocks:
        if "mpi4py" in block:
            python(block, ranks=2)


def test_the_version_is_the_programs():
    assert program("--version").stdout.startswith(f"hsde {hsde.__version__}\n")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == hsde.__version__
