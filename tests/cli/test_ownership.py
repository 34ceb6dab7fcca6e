"""A command replaces only what hsde wrote, and never an input. Outputs go with their fit."""

import json
import os
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import error_of, hsde, summary
from runs import datasets

BRIEF = "--set train.steps=3"
SKIP = "--skip nelbo,filter,spectra"
FIT = f"fit pod/coefficients.csv --set model.drift.kind=polynomial {BRIEF}"
STORES = ["results.h5", "checkpoint.h5", "checkpoint.previous.h5"]
RUN = [*STORES, "summary.json", "posterior.csv", "latent.csv", "history.csv"]
EQUATIONS = ["equations.txt", "equations.csv"]
FORECAST = ["forecast.h5", "forecast.csv"]
PICTURES = ["series", "channels", "flow", "skill", "autocorrelation", "spectrum"]
PICTURES += ["residuals", "training", "parts"]
NUMBERS = [*FORECAST, *EQUATIONS, "samples.h5", "scores.json", "flow.h5", "residuals.h5"]

# By the folder that it writes in the fixture: each command, and the names that it may write.
COMMANDS = {
    "pod": ("pod snapshots.h5 --modes 2", ["basis.h5", "coefficients.csv"]),
    "run": (FIT, [*RUN, *EQUATIONS]),
    "run/infer": (f"infer run --data pod/coefficients.csv {BRIEF}", RUN),
    "run/sample": ("sample run --paths 2", ["samples.h5"]),
    "run/forecast": ("forecast run --horizon 4", FORECAST),
    "run/evaluate": (f"evaluate run {SKIP}", ["scores.json"]),
    "run/report": (
        f"report run {SKIP}",
        ["report.html", "numbers/contents.json"]
        + [f"{name}.png" for name in PICTURES]
        + [f"numbers/{name}" for name in NUMBERS],
    ),
    "fields": (
        "decode run/forecast/forecast.h5 --basis pod/basis.h5",
        ["fields.h5", "fields.xdmf"],
    ),
    "csv": ("simulate lorenz --trials 1", ["data.csv", "truth.h5"]),
    "h5": ("simulate lorenz --trials 1 --format h5", ["data.h5"]),
}
OUTPUTS = [(folder, name) for folder, (_, names) in COMMANDS.items() for name in names]
DERIVED = [folder for folder in COMMANDS if folder.startswith("run/")]


def write_snapshots(path, seed):
    with h5py.File(path, "w") as file:
        file["snapshots"] = np.random.default_rng(seed).normal(size=(16, 6))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("outputs")):
        write_snapshots("snapshots.h5", seed=0)
        for folder, (line, _) in COMMANDS.items():
            hsde(*line.split(), "--out", folder)
        return Path.cwd()


@pytest.fixture(autouse=True)
def copied(in_empty_folder, outputs):
    subprocess.run(["cp", "-r", f"{outputs}/.", "."], check=True)


def contents(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path): path.read_bytes() for path in files}


def assert_refused(line, name, ranks=1):
    before = contents()
    message = error_of(hsde(*line.split(), ranks=ranks, expect=2))
    assert name in message
    assert "--out" in message
    assert contents() == before


def put_lookalike(path, original):
    """A user's file, as like hsde's as may be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        found = datasets(original) if original.exists() else {"mine": 1}
        with h5py.File(path, "w") as file:
            file.update(found)
    elif path.suffix == ".json" or not original.exists():
        path.write_text('{"mine": 1}')
    else:
        shutil.copy(original, path)


@pytest.mark.parametrize(("folder", "name"), OUTPUTS)
def test_a_users_file_is_not_replaced(folder, name):
    turn = OUTPUTS.index((folder, name))
    flag = ["--force", "--resume", ""][turn % 3] if folder in ("run", "run/infer") else ""
    put_lookalike(Path("out", name), Path(folder, name))
    ranks = 2 + turn % 2 if name == COMMANDS[folder][1][0] else 1
    assert_refused(f"{COMMANDS[folder][0]} --out out {flag}", name, ranks)


@pytest.mark.parametrize(("folder", "name"), OUTPUTS)
def test_an_edited_output_is_the_users(folder, name):
    path = Path(folder, name)
    if name in STORES or not path.exists():
        put_lookalike(path, path)
    elif path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file.attrs["note"] = "mine"
    else:
        path.write_bytes(path.read_bytes() + b"\n")
    flag = "--force" if folder == "run" else ""
    assert_refused(f"{COMMANDS[folder][0]} --out {folder} {flag}", name)


@pytest.mark.parametrize(("folder", "name"), [("csv", "data.csv"), ("pod", "coefficients.csv")])
def test_without_a_ledger_a_table_of_data_is_the_users(folder, name):
    Path(folder, ".hsde-files").unlink()
    assert_refused(f"{COMMANDS[folder][0]} --out {folder}", name)


def test_a_link_or_a_folder_under_an_outputs_name_is_the_users():
    Path("run/sample/samples.h5").rename("kept.h5")
    Path("run/sample/samples.h5").symlink_to("../../kept.h5")
    assert_refused("sample run", "samples.h5")
    Path("out/scores.json").mkdir(parents=True)
    assert_refused(f"evaluate run {SKIP} --out out", "scores.json")


LONG = "--set data.variable=channel --set data.value=mean"
LOSSES = f"--set data.time=step {BRIEF}"
# An output of hsde's, and a command that reads it and would replace or remove it.
REREAD = [
    ("run/history.csv", f"fit {{}} {LOSSES} --out run --force"),
    ("run/forecast/forecast.csv", f"fit {{}} {LONG} {BRIEF} --out run --force"),
    ("run/forecast/forecast.csv", f"forecast run --data {{}} {LONG}"),
    ("run/infer/posterior.csv", f"infer run --data {{}} {LONG} {BRIEF}"),
]


@pytest.mark.parametrize(("path", "line"), REREAD)
@pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["plain", "symbolic", "hard"])
def test_an_output_that_is_read_is_not_replaced(path, line, link):
    if link:
        link(path, "link.csv")
    given = "link.csv" if link else f"pod/../{path}"
    assert_refused(line.format(given), Path(path).name, ranks=2 if link is os.link else 1)


@pytest.mark.parametrize(
    ("source", "name", "line"),
    [
        ("run/history.csv", "history.csv", f"fit history.csv {LOSSES} --resume"),
        ("snapshots.h5", "basis.h5", "pod basis.h5 --modes 1"),
        ("pod/basis.h5", "fields.h5", "decode run/sample/samples.h5 --basis fields.h5"),
        ("run/results.h5", "samples.h5", "sample samples.h5"),
        ("pod/coefficients.csv", "scores.json", f"evaluate run {SKIP} --truth scores.json"),
    ],
)
def test_an_input_under_an_outputs_name_is_not_replaced(source, name, line):
    shutil.copy(source, name)
    assert_refused(f"{line} --out .", name)


def test_a_repeated_command_replaces_its_outputs_in_a_copy():
    for turn, (folder, (line, names)) in enumerate(reversed(COMMANDS.items())):
        os.utime(Path(folder, names[0]), (0, 0))
        flags = ["--force"] if folder == "run" else []
        hsde(*line.split(), "--out", folder, *flags, ranks=1 + turn % 2)
        assert Path(folder, names[0]).stat().st_mtime > 0


@pytest.mark.parametrize("flag", ["", "--force", "--resume"])
def test_a_users_equations_outlive_a_fit_that_has_none(flag):
    for name in EQUATIONS:
        put_lookalike(Path("out", name), Path("run", name))
    before = contents("out")
    hsde(*f"fit pod/coefficients.csv {BRIEF} --out out {flag}".split())
    assert before.items() <= contents("out").items()


@pytest.mark.parametrize(
    ("flags", "ranks"), [("--force", 1), ("--resume --set train.steps=5", 3)], ids=["force", "more"]
)
def test_outputs_go_with_their_model_and_the_users_files_stay(flags, ranks):
    hsde("forecast", "run/infer", "--horizon", 1)
    hsde("decode", "run/forecast/forecast.h5", "--basis", "pod/basis.h5")
    mine = ["run/forecast/forecast.csv", "run/report/numbers/notes.txt", "run/other/scores.json"]
    Path("run/other").mkdir()
    for name in mine:
        Path(name).write_text("mine")
    before = contents()
    assert "already finished" in hsde(*FIT.split(), "--out", "run", "--resume").stderr
    assert contents() == before

    hsde(*FIT.split(), "--out", "run", *flags.split(), ranks=ranks)
    left = {path for path in Path("run").glob("*/**/[!.]*") if path.is_file()}
    assert left == set(map(Path, mine))
    assert all(Path(name).read_text() == "mine" for name in mine)
    assert [name for name in DERIVED if Path(name).exists()] == ["run/forecast", "run/report"]


def test_each_output_names_its_fit():
    fit = summary("run")["fit"]
    assert re.fullmatch("[0-9a-f]{16}", fit)
    assert json.loads(Path("run/evaluate/scores.json").read_text())["fit"] == fit
    for path in ("run/results", "run/forecast/forecast", "run/sample/samples", "fields/fields"):
        assert datasets(f"{path}.h5")["fit"].decode() == fit
    assert fit in Path("run/report/report.html").read_text()
    hsde(*FIT.split(), "--out", "other", settings={"train.seed": 1})
    assert summary("other")["fit"] != fit


@pytest.mark.parametrize("data", ["as written", "edited"])
def test_decode_takes_only_the_basis_of_the_models_data(data):
    if data == "edited":
        rows = np.loadtxt("pod/coefficients.csv", delimiter=",", skiprows=1)
        np.savetxt("pod/coefficients.csv", rows[3:], "%.2f", ",", header="time,a1,a2", comments="")
        hsde(*FIT.split(), "--out", "run", "--force")
        hsde("forecast", "run")
        hsde("sample", "run")
    write_snapshots("other.h5", seed=1)
    hsde("pod", "other.h5", "--modes", 2)
    hsde("pod", "snapshots.h5", "--modes", 4, ranks=3)
    for source, ranks in [("run/forecast/forecast.h5", 1), ("run/sample/samples.h5", 2)]:
        refused = hsde("decode", source, "--basis", "other.pod/basis.h5", ranks=ranks, expect=2)
        assert "another pod" in error_of(refused)
        assert not Path(source).with_name("fields.h5").exists()
        assert not hsde("decode", source, "--basis", "snapshots.pod/basis.h5", ranks=ranks).stderr


def test_decode_knows_a_close_basis_by_its_id_and_says_if_it_cannot_tell():
    hsde("pod", "snapshots.h5", "--modes", 2, "--train", "0:14")
    decode = ("decode", "run/forecast/forecast.h5", "--basis", "snapshots.pod/basis.h5")
    assert datasets("pod/basis.h5")["id"].decode() in error_of(hsde(*decode, expect=2))
    with h5py.File("snapshots.pod/basis.h5", "r+") as file:
        del file["id"]
    assert hsde(*decode, ranks=2).stderr.count("Nothing shows whether") == 1
