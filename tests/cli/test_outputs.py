"""What a fit shows and writes."""

import contextlib
import os
import pty
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import MPIRUN, NEURAL, ROOT, command, hsde, summary, table
from runs import datasets, write_deck, write_series

PHASES = ["compute", "allreduce", "ghosts", "optimizer", "io"]


def on_terminal(line):
    ours, theirs = pty.openpty()
    with subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=theirs) as job:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert job.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("ranks", [1, 2])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(ranks):
    write_deck(steps=200)
    shown = on_terminal(command("fit", "deck.toml", ranks=ranks))
    assert re.search(r"\r\[#{24}\] step 200/200  loss \S+  0:00 left", shown)
    log = hsde("fit", "deck.toml", "--force", ranks=ranks).stdout
    assert "\033" not in log
    steps = re.findall(r"^step (\d+)/200  loss \S+  \d+:\d\d left$", log, re.MULTILINE)
    assert [int(step) for step in steps[-20:]] == list(range(10, 201, 10))


def test_a_wrapper_under_mpirun_does_not_turn_the_log_into_a_bar():
    write_deck()
    line = [*MPIRUN, "-n", "2", "sh", "-c", '"$@"; exit', "sh", *command("fit", "deck.toml")]
    assert "\nstep 40/40" in subprocess.check_output(line, timeout=120).decode()
    assert "[####" in on_terminal([*line, "--force"])


def test_phases_are_timed_and_are_petsc_events():
    write_deck()
    log = hsde("fit", "deck.toml", "--", "-log_view", ranks=2).stdout
    timing = summary("deck.run")["timing"]
    assert list(timing) == PHASES
    for phase in PHASES:
        assert 0 < timing[phase]["mean"] <= timing[phase]["max"]
        assert re.search(rf"^{phase} +[\d.]+ +[\d.]+$", log, re.MULTILINE)
    assert re.search(r"^hsde_allreduce +40 ", log, re.MULTILINE)


def test_the_files_of_a_run():
    rows = write_series("data.csv", [20, 13], channels=3)
    settings = {"train.steps": 300, "model.latent_dim": 2, "data.holdout": 1}
    hsde("fit", "data.csv", ranks=3, settings=settings)
    run = Path("data.run")
    files = sorted(run.glob("[!.]*"), key=lambda file: file.name == "summary.json")
    assert {file.name for file in files} == {
        *("results.h5", "checkpoint.h5", "summary.json"),
        *("posterior.csv", "latent.csv", "history.csv"),
    }
    assert files[-1].stat().st_mtime_ns == max(file.stat().st_mtime_ns for file in files)

    found, results = summary(run), datasets(run / "results.h5")
    expected = {"status": "finished", "steps": 300, "ranks": 3, "trials": 2, "observations": 31}
    assert found.items() >= (expected | {"channels": ["y0", "y1", "y2"]}).items()
    assert found["samples_per_step"] == 4 * 29
    assert found["ms_per_step"] == pytest.approx(found["seconds"] / 0.3)
    assert found["noise"] == list(results["model/observation/noise"])
    assert found["diffusion"] == pytest.approx(np.diag(results["model/diffusion/scale"]))
    assert np.array_equal(results["data/values"], rows[:, 2:])
    assert results["data/trial_rows"].tolist() == [[0, 19, 20], [20, 32, 33]]

    history = table(run / "history.csv")
    assert list(history[0]) == ["step", "seconds", "loss"]
    assert [int(row["step"]) for row in history] == list(range(1, 301))
    stored = datasets(run / "checkpoint.h5")["training/history"]
    assert [[float(row["seconds"]), float(row["loss"])] for row in history] == stored.tolist()

    fitted = np.delete(rows, [19, 32], axis=0)
    for file, column, names, kind in [
        ("posterior.csv", "channel", ["y0", "y1", "y2"], "signal"),
        ("latent.csv", "state", ["1", "2"], "latent"),
    ]:
        lines = table(run / file)
        assert list(lines[0]) == ["trial", "time", column, "mean", "sd"]
        keys = [(float(line["trial"]), float(line["time"]), line[column]) for line in lines]
        assert keys == [(trial, time, name) for trial, time in fitted[:, :2] for name in names]
        for moment in ("mean", "sd"):
            values = results[f"posterior/{kind}_{moment}"].ravel().tolist()
            assert [float(line[moment]) for line in lines] == values
    assert np.std(results["posterior/signal_mean"] - fitted[:, 2:]) < 0.25


def test_the_docs_name_every_dataset_and_key():
    write_deck(steps=1)
    hsde("fit", "deck.toml")
    named = set(re.findall(r"`/?([^`\s]+)`", (ROOT / "docs/files.md").read_text()))
    names = [*summary("deck.run")]
    for file in ("results.h5", "checkpoint.h5"):
        names += datasets(Path("deck.run", file))
        with h5py.File(Path("deck.run", file)) as opened:
            assert dict(opened.attrs) == {"format_version": 2}
    for name in names:
        general = re.sub(r"^(internal/parameters|versions|standard_error)/.*", r"\1/*", name)
        general = re.sub(r"(?<=layer)\d+", "*", general)
        assert general in named


def test_results_need_neither_the_deck_nor_the_data():
    write_deck()
    hsde("fit", "deck.toml", ranks=2)
    Path("alone").mkdir()
    Path("deck.run/results.h5").rename("alone/results.h5")
    for name in ("deck.toml", "data.csv"):
        Path(name).unlink()
    hsde("sample", "alone", "--posterior", "--paths", 2, ranks=3)
    assert np.isfinite(datasets("alone/sample/samples.h5")["latent"]).all()


def test_names_from_the_data_stay_text():
    ids = ["=1+1", "@a", 'b,"c"\nd', "-3", "größe"]
    with h5py.File("data.h5", "w") as file:
        file["trial"] = [name for name in ids for _ in range(3)]
        file["time"] = [0, 1, 2] * 5
        file["values"] = np.random.default_rng(0).normal(size=(15, 2))
        file["channel"] = ["+SUM(A1)", "-x;y"]
    hsde("fit", "data.h5", ranks=2, settings=NEURAL | {"train.steps": 1})
    lines = table("data.run/posterior.csv")
    assert [line["trial"] for line in lines[::6]] == ["'=1+1", "'@a", *ids[2:]]
    assert [line["channel"] for line in lines[:2]] == ["'+SUM(A1)", "'-x;y"]
    assert summary("data.run")["channels"] == ["+SUM(A1)", "-x;y"]
    assert [name.decode() for name in datasets("data.run/results.h5")["data/trial_id"]] == ids
