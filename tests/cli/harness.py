"""Runs the built program as a user would, and reads what it writes."""

import csv
import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
INPUTS = ROOT / "inputs"
PROGRAM = Path(os.environ.get("HSDE_PROGRAM", ROOT / "build/bin/hsde"))

# A deck that names no model would get the one that the ladder finds.
NEURAL = {"model.drift.kind": "neural"}

# By default mpirun lingers for a second or two after any rank fails.
MPIRUN = ["mpirun", "--mca", "odls_base_sigkill_timeout", "0"]


def command(*words: object, ranks: int = 1, settings: Mapping[str, object] = {}) -> list[str]:
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    overrides = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return [*launcher, str(PROGRAM), *map(str, words), *overrides]


def hsde(
    *words: object,
    ranks: int = 1,
    settings: Mapping[str, object] = {},
    expect: int = 0,
    timeout: float = 300,
) -> subprocess.CompletedProcess[str]:
    """Runs a command, and checks its exit code."""
    line = command(*words, ranks=ranks, settings=settings)
    result = subprocess.run(line, capture_output=True, text=True, timeout=timeout, check=False)
    assert result.returncode == expect, f"{line}\n{result.stdout[-2000:]}\n{result.stderr}"
    return result


def error_of(result: subprocess.CompletedProcess[str]) -> str:
    """The one error that a failed command printed."""
    errors = [line for line in result.stderr.splitlines() if line.startswith("hsde: error:")]
    assert len(errors) == 1, result.stderr
    return errors[0]


def summary(run: Path | str) -> dict[str, Any]:
    return dict(json.loads(Path(run, "summary.json").read_text()))


def scores(run: Path | str) -> dict[str, Any]:
    return dict(json.loads(Path(run, "evaluate/scores.json").read_text()))


def table(path: Path | str) -> list[dict[str, str]]:
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def losses(run: Path | str) -> NDArray[np.float64]:
    return np.array([float(row["loss"]) for row in table(Path(run, "history.csv"))])


def code_blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def public_data(name: str) -> Path:
    """A published data file, which is not shipped. Skips the test if it is not there."""
    if "HSDE_DATA_DIR" not in os.environ:
        pytest.skip("HSDE_DATA_DIR is not set")
    return Path(os.environ["HSDE_DATA_DIR"], name)
