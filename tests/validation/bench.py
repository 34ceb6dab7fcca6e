"""What the experiments share: runs in the work folder, tables, and targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from exact import Array
from harness import INPUTS, hsde, scores, summary

Settings = Mapping[str, object]
GAUGES: dict[str, Settings] = {
    f"uncorrected, `{gauge}`": {"correction.degree": 0, "correction.gauge": gauge}
    for gauge in ("sqrt", "symmetric")
}
METHODS: dict[str, Settings] = {"corrected": {}, **GAUGES}
UNREFINED = {"posterior.degree": 4}  # so that methods are compared on the same elements


@dataclass
class Bench:
    ranks: int
    resume: bool
    missed: list[str] = field(default_factory=list)
    fitted: set[Path] = field(default_factory=set)

    def run(self, *words: object, settings: Mapping[str, object] = {}) -> None:
        hsde(*words, ranks=self.ranks, settings=settings, timeout=7200)

    def fit(self, source: Path | str, name: str, settings: Mapping[str, object] = {}) -> Path:
        """`source` is a file, or the stem of a shipped deck."""
        source = INPUTS / f"{source}.toml" if isinstance(source, str) else source
        run = Path("".join(c if c.isalnum() or c == "." else "_" for c in name) + ".run")
        flag = "--resume" if self.resume or run in self.fitted else "--force"
        self.fitted.add(run)
        self.run("fit", source, "--out", run, flag, settings=settings)
        return run

    def sample(self, run: Path, paths: int, duration: float, step: float, *more: object) -> Array:
        """The noise-free signal [paths, times, channels] of the learned SDE."""
        self.run("sample", run, "--paths", paths, "--duration", duration, "--step", step, *more)
        with h5py.File(run / "sample/samples.h5") as file:
            return np.asarray(file["signal"])

    def evaluate(self, run: Path, *flags: object) -> dict[str, Any]:
        self.run("evaluate", run, *flags)
        return scores(run)

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.missed.append(target)


def nelbo_a_trial(run: Path) -> float:
    return float(summary(run)["nelbo"] / summary(run)["trials"])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
