"""Small fits for the tests of ranks, checkpoints and jobs, and ways to watch one that runs."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.typing import NDArray

ENDLESS = {"train.steps": 10**8}


def write_series(
    path: str, lengths: Sequence[int], channels: int = 2, seed: int = 0, ragged: bool = False
) -> NDArray[np.float64]:
    """Writes noisy waves as CSV, a trial of each length, and returns the rows."""
    random = np.random.default_rng(seed)
    trials = []
    for trial, length in enumerate(lengths):
        gaps = random.choice([1e-9, 0.4, 1, 1, 1, 3], length) if ragged else np.ones(length)
        times = np.cumsum(gaps)
        values = np.sin(times[:, None] / 2 + np.arange(channels) + trial)
        values += 0.2 * random.normal(size=values.shape)
        if ragged:
            values[1:][random.random((length - 1, channels)) < 0.2] = np.nan
        trials.append(np.column_stack([np.full(length, trial), times, values]))
    rows: NDArray[np.float64] = np.concatenate(trials)
    header = ",".join(["trial", "time", *(f"y{d}" for d in range(channels))])
    np.savetxt(path, rows, "%.17g", ",", header=header, comments="")
    return rows


def write_deck(lengths: Sequence[int] = (20, 13), steps: int = 40) -> None:
    """Writes deck.toml and data.csv, whose steps take well under a millisecond."""
    write_series("data.csv", lengths)
    Path("deck.toml").write_text(
        f'data.path = "data.csv"\nmodel.drift.hidden = [4]\ntrain.steps = {steps}\n'
    )


def datasets(path: Path | str) -> dict[str, h5py.Dataset]:
    """Every dataset of an HDF5 file, by name, but for the axes that have no values."""
    found = {}

    def take(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and b"not a netCDF" not in item.attrs.get("NAME", b""):
            found[name] = item[()]

    with h5py.File(path, locking=False) as file:
        file.visititems(take)
    return found


def outcome(run: Path | str) -> dict[str, bytes]:
    """All that two runs of one fit have in common, bit for bit."""
    names = ("model/", "posterior/", "internal/p")
    results = datasets(Path(run, "results.h5"))
    found = {name: value.tobytes() for name, value in results.items() if name.startswith(names)}
    history = datasets(Path(run, "checkpoint.h5"))["training/history"]
    return found | {"losses": history[:, 1].tobytes()}


def snapshot(folder: Path | str) -> dict[str, tuple[int, bytes]]:
    return {f.name: (f.stat().st_mtime_ns, f.read_bytes()) for f in Path(folder).iterdir()}


def wait_until(ready: Callable[[], object], seconds: float = 120, pause: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


def children(parent: int) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(parent)], capture_output=True, check=False)
    return [int(pid) for pid in found.stdout.split()]


@contextlib.contextmanager
def running(line: Sequence[str], log: str = "log") -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command with its output in `log`. It and its children do not outlive the block."""
    with (
        Path(log).open("w") as file,
        subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=file, stderr=file) as job,
    ):
        try:
            yield job
        finally:
            if job.poll() is None:
                kill([*children(job.pid), job.pid])


def kill(pids: Sequence[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def wait_for_plan(log: str = "log") -> None:
    """Once it prints the plan, a fit holds its folder and catches signals."""
    wait_until(lambda: Path(log).exists() and "\nobservations " in Path(log).read_text())


def require_namespaces() -> None:
    probe = ["unshare", "--mount", "--net", "true"]
    if os.geteuid() != 0 or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("private namespaces need root")
