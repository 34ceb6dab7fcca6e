"""Stopping and resuming, and the rules of the run folder. tests/parallel stops at exact steps."""

import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import command, error_of, hsde, losses, summary, table
from runs import (
    ENDLESS,
    children,
    datasets,
    kill,
    outcome,
    running,
    snapshot,
    wait_for_plan,
    wait_until,
    write_deck,
    write_series,
)
from simulated import write_lorenz

FIT = ("fit", "deck.toml", "--out", "run")
CONSTANT = {"train.schedule": "constant"}


@pytest.fixture(autouse=True)
def deck(in_empty_folder):
    write_deck()


def assert_goes_on_as_a_straight_run(ranks):
    """At a constant rate, the steps that were asked for do not matter."""
    assert summary("run")["status"] == "stopped"
    settings = CONSTANT | {"train.steps": summary("run")["steps"] + 20}
    resumed = hsde(*FIT, "--resume", ranks=ranks, settings=settings)
    assert f"Resuming from step {settings['train.steps'] - 20}." in resumed.stderr
    hsde("fit", "deck.toml", "--out", "straight", ranks=ranks, settings=settings)
    assert outcome("run") == outcome("straight")


@pytest.mark.parametrize(
    ("name", "ranks", "target"),
    [
        ("SIGUSR1", 1, "job"),
        ("SIGTERM", 1, "job"),
        ("SIGINT", 1, "job"),
        ("SIGUSR1", 2, "job"),
        ("SIGTERM", 3, "last rank"),
    ],
)
def test_a_signal_stops_with_a_checkpoint(name, ranks, target):
    with running(command(*FIT, ranks=ranks, settings=ENDLESS | CONSTANT)) as job:
        wait_until(lambda: "\nstep " in Path("log").read_text())
        kill([job.pid] if target == "job" else children(job.pid)[-1:], signal.Signals[name])
        assert job.wait(60) == 75
    assert Path("log").read_text().count("run again with --resume") == 1
    assert_goes_on_as_a_straight_run(ranks)


def test_max_time_stops_with_a_checkpoint():
    hsde(*FIT, "--max-time", 1, ranks=2, settings=ENDLESS | CONSTANT, expect=75)
    assert_goes_on_as_a_straight_run(2)


def test_a_signal_stops_the_sparse_refit():
    write_lorenz("lorenz.csv", trials=2, rows=100, seed=0)
    sparse = {"model.drift": '{kind="polynomial", sparse=true}', "train.steps": 300}
    hsde("fit", "lorenz.csv", "--out", "straight", settings=sparse)
    # A checkpoint at every step leaves many writes between that line and the end.
    line = command("fit", "lorenz.csv", settings=sparse | {"checkpoint.every_seconds": 0})
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as job:
        assert any(said.startswith("posterior: step") for said in job.stdout)
        job.terminate()
        assert job.wait(60) == 75
    assert (summary("lorenz.run")["status"], summary("lorenz.run")["steps"]) == ("stopped", 300)
    assert any(name.startswith("refit/") for name in datasets("lorenz.run/checkpoint.h5"))

    hsde("fit", "lorenz.csv", "--resume", "--max-time", 1e-6, settings=sparse, expect=75)
    hsde("fit", "lorenz.csv", "--resume", settings=sparse)
    assert (summary("lorenz.run")["status"], summary("lorenz.run")["steps"]) == ("finished", 300)
    assert table("lorenz.run/equations.csv") == table("straight/equations.csv")
    assert np.array_equal(losses("lorenz.run"), losses("straight"))


def test_checkpoints_come_by_the_clock_and_the_one_before_is_kept():
    with running(command(*FIT, settings=ENDLESS | {"checkpoint.every_seconds": 0.3})):
        wait_until(Path("run/checkpoint.previous.h5").exists)
    older, newer = (datasets(f"run/checkpoint{n}.h5") for n in (".previous", ""))
    assert 0 < older["training/step"] <= newer["training/step"]
    assert not Path("run/summary.json").exists()


def test_one_job_holds_the_folder_until_it_dies():
    with running(command(*FIT, settings=ENDLESS)):
        wait_for_plan()
        for flag, ranks in (("--force", 1), ("--resume", 3)):
            refused = hsde(*FIT, flag, ranks=ranks, expect=2)
            assert "Another job is using run" in error_of(refused)
    hsde(*FIT, "--resume")
    assert summary("run")["steps"] == 40


def test_a_finished_run_is_left_alone_unless_forced():
    hsde(*FIT, "--resume")
    Path("run/notes.txt").write_text("mine")
    before = snapshot("run")
    assert "--resume" in error_of(hsde(*FIT, ranks=2, expect=2))
    assert "--force" in error_of(hsde(*FIT, "--force", "--resume", expect=2))
    assert "already finished" in hsde(*FIT, "--resume", ranks=2).stderr
    hsde(*FIT, "--force", settings={"data.channels": '["nothing"]'}, expect=2)
    assert snapshot("run") == before

    hsde(*FIT, "--force", settings={"train.steps": 5, "model.latent_dim": 1})
    assert len(losses("run")) == 5
    assert Path("run/notes.txt").read_text() == "mine"
    assert not Path("run/checkpoint.previous.h5").exists()


@pytest.mark.parametrize("status", ["finished", "stopped"])
def test_a_changed_fit_is_refused_by_name(status):
    limit, code = (1e-6, 75) if status == "stopped" else (1e6, 0)
    hsde(*FIT, "--max-time", limit, expect=code)
    before = snapshot("run")
    write_series("shorter.csv", [20, 12])
    write_series("other.csv", [20, 13], seed=1)
    for key, value, message in [
        ("train.seed", 1, "train.seed was 0 and is now 1"),
        ("model.drift.hidden", [5], "model.drift.hidden was [4] and is now [5]"),
        ("model.latent_dim", 1, "model.latent_dim was 2 and is now 1"),
        ("posterior.degree", 2, "posterior.degree was 4 and is now 2"),
        ("correction.degree", 0, "correction.degree was 1 and is now 0"),
        ("train.optimizer", "lbfgs", "train.optimizer"),
        ("data.holdout", 1, "data.holdout"),
        ("data.path", "shorter.csv", "had 33 rows, 2 trial(s) and 2 channel(s), and now have 32"),
        ("data.path", "other.csv", "a time or a value in the data has changed"),
    ]:
        assert message in error_of(hsde(*FIT, "--resume", settings={key: value}, expect=2))
    assert snapshot("run") == before

    Path("data.csv").rename("moved.csv")
    hsde(*FIT, "--resume", "--data", "moved.csv", settings={"posterior.degree": 4})


@pytest.mark.parametrize("status", ["finished", "stopped"])
@pytest.mark.parametrize(
    ("header", "factor", "message"),
    [
        ("time,a,b", -5, "a time or a value in the data has changed"),
        ("time,b,a", 1, "channels were"),
        ("time,a,c", 1, "channels were"),
    ],
    ids=["values", "swapped", "renamed"],
)
def test_the_least_change_in_the_data_is_refused(status, header, factor, message):
    def write(header, factor):
        """At single precision, every value is 1e9."""
        values = 1e9 + factor * np.sin(np.arange(20)[:, None] / 2 + [0, 1])
        np.savetxt("data.csv", np.c_[:20, values], "%.17g", ",", header=header, comments="")

    write("time,a,b", 1)
    limit, code = (1e-6, 75) if status == "stopped" else (1e6, 0)
    hsde(*FIT, "--max-time", limit, expect=code)
    before = snapshot("run")
    write(header, factor)
    assert message in error_of(hsde(*FIT, "--resume", ranks=1 + (code == 0), expect=2))
    assert snapshot("run") == before


def test_more_steps_start_a_new_decay():
    hsde(*FIT, settings={"train.steps": 200})
    first, points = losses("run"), datasets("run/results.h5")["internal/points"]
    hsde(*FIT, "--resume", ranks=2, settings={"train.steps": 201})
    assert (summary("run")["status"], summary("run")["steps"]) == ("finished", 201)
    assert np.array_equal(losses("run")[:200], first)
    # The last step of one decay over 201 would move nothing by more than about 1e-6.
    assert np.abs(datasets("run/results.h5")["internal/points"] - points).max() > 1e-3


def test_a_newer_format_is_refused():
    hsde(*FIT, "--max-time", 1e-6, expect=75)
    with h5py.File("run/checkpoint.h5", "r+") as file:
        file.attrs["format_version"] += 1
    assert "Use a newer hsde" in error_of(hsde(*FIT, "--resume", expect=2))


@pytest.mark.parametrize("ranks", [1, 3])
def test_bad_steps_are_skipped_and_rolled_back(ranks):
    result = hsde(*FIT, ranks=ranks, settings={"train.learning_rate": 10, "train.steps": 300})
    assert result.stderr.count("at 0.25 of the learning rate") == 1
    assert summary("run")["skipped_steps"] >= 5
    assert summary("run")["nelbo"] < losses("run")[0]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_diverging_fit_exits_3_and_leaves_the_last_good_state(ranks):
    result = hsde(*FIT, ranks=ranks, settings={"train.learning_rate": 1e9}, expect=3)
    assert "the loss is not finite" in error_of(result)
    assert "Lower train.learning_rate" in error_of(result)
    assert not Path("run/summary.json").exists()
    hsde("fit", "deck.toml", "--out", "start", ranks=ranks, settings={"train.steps": 0})
    good = datasets("start/checkpoint.h5")["internal/points"]
    assert np.array_equal(datasets("run/checkpoint.h5")["internal/points"], good)
    hsde(*FIT, "--resume", settings={"train.steps": 200})
    assert summary("run")["nelbo"] < losses("run")[0]
