"""The runs that each release stored (tests/formats/make.py) open, forecast the same, and resume."""

import json
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import ROOT, hsde, losses, summary
from runs import datasets

ARCHIVES = {path.name.split(".")[0]: path for path in sorted(ROOT.glob("tests/formats/*.tar.xz"))}


def commands_of(version):
    with tarfile.open(ARCHIVES[version]) as tar:
        return json.load(tar.extractfile("commands.json"))


def unpack(version):
    subprocess.run(["tar", "-xf", ARCHIVES[version]], check=True)
    return commands_of(version)


def checksum(raw):
    """As docs/files.md defines it."""
    words = np.frombuffer(raw + bytes(-len(raw) % 8), np.uint64)
    words = words + np.arange(1, len(words) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words.sum()


def assert_whole(path):
    with h5py.File(path, locking=False) as file:
        for name in datasets(path):
            assert checksum(file[name][...].tobytes()) == file[name].attrs["checksum"], name


RUNS = [(version, run) for version in ARCHIVES for run in commands_of(version)["runs"]]


def test_the_format_that_is_written_is_stored():
    unpack("1")
    hsde("fit", "linear.toml", settings={"train.steps": 0})
    with h5py.File("linear.run/results.h5") as file:
        assert list(ARCHIVES) == [str(n + 1) for n in range(file.attrs["format_version"])]


@pytest.mark.parametrize(("version", "run"), RUNS)
def test_a_stored_run_opens_forecasts_the_same_and_resumes(version, run):
    commands = unpack(version)
    # One command of each run, in turn, is on three ranks.
    ranks = np.roll([3, 1, 1], RUNS.index((version, run)))
    for path in Path(run).glob("*.h5"):
        assert_whole(path)

    stored = datasets(f"{run}/forecast/forecast.h5")
    hsde("forecast", run, *commands["forecast"].split(), ranks=ranks[0])
    found = datasets(f"{run}/forecast/forecast.h5")
    for name in ("time", "mean", "q05", "q50", "q95", "signal_mean", "signal_covariance"):
        np.testing.assert_allclose(found[name], stored[name], rtol=1e-7, atol=1e-9, err_msg=name)

    hsde("sample", run, "--posterior", "--paths", 2, ranks=ranks[1])
    assert np.isfinite(datasets(f"{run}/sample/samples.h5")["signal"]).all()
    hsde("evaluate", run, "--skip", "filter,forecast,spectra")

    before = losses(run)
    said = hsde(*commands["runs"][run].split(), "--resume", ranks=ranks[2]).stderr
    finished = run.endswith("finished")
    assert ("already finished" if finished else f"Resuming from step {len(before)}.") in said
    assert "damaged" not in said
    assert summary(run)["status"] == "finished"
    assert np.array_equal(losses(run)[: len(before)], before)
    assert_whole(f"{run}/results.h5")


@pytest.mark.parametrize("version", ARCHIVES)
def test_stored_outputs_are_replaced(version):
    commands = unpack(version)
    for table in ("ou_spiral/data.csv", "snapshots.pod/coefficients.csv"):
        Path(table).unlink()  # without a ledger, it counts as the user's
    for line in commands["others"]:
        hsde(*line.split())
    assert Path("polynomial.finished/report/report.html").read_text().endswith("</html>")


@pytest.mark.parametrize("version", ARCHIVES)
def test_stored_outputs_go_with_their_model(version):
    commands = unpack(version)
    hsde(*commands["runs"]["infer.finished"].split())
    for run in ("leading.finished", "sparse.finished"):
        hsde(*commands["runs"][run].split(), "--force")
        assert not Path(run, "forecast").exists()
