"""Reads a run. Arrays stay in their files until a slice is asked for, since they may be huge."""

import csv
import json
import re
import tomllib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class LeftOut(Exception):
    """A picture cannot be drawn, for the reason given; without one, it is not needed."""


def floats(values: object) -> Floats:
    """JSON's null becomes NaN."""
    return np.array(values, dtype=np.float64)


def printable(name: bytes) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", name.decode(errors="replace"))


def text_of(path: Path) -> str:
    """Empty if there is no such file."""
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


@dataclass(frozen=True)
class Stretch:
    """The end of a trial, in all channels. Counts are divided by their exposure."""

    time: Floats  # [N]
    values: Floats  # [N, D]
    fitted: int  # the rows before the first that is held out
    is_cut: bool  # earlier rows are left out
    posterior_time: Floats  # [T]
    mean: Floats  # [T, D]
    sd: Floats  # [T, D]


class Run:
    def __init__(self, results: h5py.File, numbers: Path) -> None:
        self.results = results
        self.folder = Path(results.filename).resolve().parent
        self._numbers = numbers
        self._contents = json.loads((numbers / "contents.json").read_bytes())

        self.fit_id: str = self._contents.get("fit", "")
        self.deck_text: str = results["deck"][()].decode(errors="replace")
        self.deck = tomllib.loads(self.deck_text)
        self.channels = [printable(name) for name in results["data/channel"]]
        self.trial_rows: NDArray[np.int64] = results["data/trial_rows"][:]
        self.shown_trials: list[int] = self._contents["trials"]
        self.shown_channels: list[int] = self._contents["channels"]
        self.states: int = results["posterior/latent_mean"].shape[1]
        self.state_names: list[str] = self._contents.get("states", [])  # of equations only
        self.dated = bool(results["data/dated"][()])
        self.transform: str = self.setting("data.transform", "none")
        self.is_structured: bool = self.setting("model.memory") is not None
        self.law: str = self.setting("model.observation.kind", "gaussian")
        self.has_counts = self.law not in ("gaussian", "student_t")
        self.log_scale = floats(
            results["internal/units"].get("channel_log_scale", np.zeros(len(self.channels)))
        )

        # results.h5 may have been copied without the rest of its folder.
        self.summary: dict[str, Any] = json.loads(text_of(self.folder / "summary.json") or "{}")
        history = csv.DictReader(text_of(self.folder / "history.csv").splitlines())
        self.losses = floats([float(row["loss"]) for row in history])
        scores = numbers / "scores.json"
        self.scores: dict[str, Any] = json.loads(scores.read_bytes()) if scores.exists() else {}

    def setting(self, key: str, default: object = None) -> Any:
        *tables, last = key.split(".")
        table = self.deck
        for name in tables:
            table = table.get(name, {})
        return table.get(last, default)

    def computed_text(self, name: str) -> str:
        return text_of(self._numbers / name)

    def trial_id(self, trial: int) -> str:
        return printable(self.results["data/trial_id"][trial])

    def left_out(self, name: str) -> str:
        """Why a file of numbers was not computed; empty if it was."""
        return str(self._contents.get("left_out", {}).get(name, ""))

    def notices(self, name: str) -> list[str]:
        """What was noticed while a file of numbers was computed."""
        return list(self._contents.get("notices", {}).get(name, []))

    @contextmanager
    def computed(self, name: str) -> Iterator[h5py.File]:
        if reason := self.left_out(name):
            raise LeftOut(reason)
        with h5py.File(self._numbers / name, locking=False) as file:
            yield file

    def scored(self, part: str) -> dict[str, Any]:
        if part not in self.scores:
            raise LeftOut(self.left_out("scores.json") or "Skipped, or the trials are too short.")
        return dict(self.scores[part])

    def usual_exposure(self) -> float:
        """That of a forecast's counts; 1 for other data."""
        return float(self.results["model/observation/exposure"][()]) if self.has_counts else 1.0

    def stretch(self, trial: int, rows: int) -> Stretch:
        """The last `rows` fitted rows of a trial, and at most as many of those held out."""
        start, split, end = map(int, self.trial_rows[trial])
        kept = slice(max(start, split - rows), min(end, split + rows))
        data, posterior = self.results["data"], self.results["posterior"]
        time = data["time"][kept]
        exposure = data["exposure"][kept][:, None] if "exposure" in data else self.usual_exposure()
        last = bisect_right(posterior["trial"], trial)
        first = bisect_left(
            posterior["time"], time[0], bisect_left(posterior["trial"], trial), last
        )
        return Stretch(
            time,
            data["values"][kept] / exposure,
            split - kept.start,
            kept.start > start,
            *(posterior[name][first:last] for name in ("time", "signal_mean", "signal_sd")),
        )
