"""Measures how a fit grows with the data and the ranks, and prints the tables of docs/cluster.md.

Source jobs/local_env.sh first. It needs Open MPI, 4 GB of memory and 6 GB in TMPDIR; the projection
also needs SimGrid (libsimgrid-dev). The exit code is 1 if a target is missed.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py

HERE = Path(__file__).resolve().parent
PROGRAM = Path(os.environ.get("HSDE_PROGRAM", HERE.parents[1] / "build/bin/hsde")).resolve()

# Runs a rank, and appends its peak resident memory, in KiB, to the file `peaks`.
WITH_PEAK = """
import os, signal, sys
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=open("peaks", "a"), flush=True)
sys.exit(os.waitstatus_to_exitcode(status))
"""
COUNT_BYTES = [
    *("--mca", "pml", "ob1,monitoring", "--mca", "pml_monitoring_enable", "1"),
    *("--mca", "pml_monitoring_enable_output", "3", "--mca", "pml_monitoring_filename", "sent"),
]
PLATFORM = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-1023" speed="1Gf" bw="12.5GBps" lat="1us"/>
</platform>
"""


@dataclass
class Run:
    summary: dict[str, Any]
    peak: float  # MiB, of the fullest rank
    estimate: float  # MiB, as the fit printed it
    seconds: float  # from start to exit


def output_of(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True)


def simulate(rows: int, states: int = 4) -> str:
    """One long trial of Lorenz-96, so that every cut between ranks exchanges a control point."""
    folder = f"data_{states}_{rows}"
    size = ("--dimension", states, "--trials", 1, "--observations", rows, "--duration", rows / 20)
    if not Path(folder).exists():
        output_of(PROGRAM, "simulate", "lorenz96", *size, "--format", "h5", "--out", folder)
    return f"{folder}/data.h5"


def fit(
    data: str,
    ranks: int,
    steps: int,
    settings: Sequence[str] = (),
    *,
    mpi: Sequence[str] = (),
    flag: str = "--force",
    stop_at: int | None = None,
) -> Run:
    Path("peaks").unlink(missing_ok=True)
    line = ["mpirun", "-n", str(ranks), *mpi, sys.executable, "-c", WITH_PEAK, str(PROGRAM)]
    line += ["fit", data, "--out", "run", flag]
    line += [f"--set={s}" for s in (f"train.steps={steps}", "train.samples=1", *settings)]
    line += ["--set=posterior.kind=elements"]
    start, log = time.monotonic(), ""
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job:
        for text in job.stdout or ():
            log += text
            if text.startswith(f"step {stop_at}/"):
                job.send_signal(signal.SIGUSR1)
    if job.returncode != (0 if stop_at is None else 75):
        sys.exit(log)
    [(amount, unit)] = re.findall(r"about ([\d.]+) (.)iB per rank", log)
    return Run(
        json.loads(Path("run/summary.json").read_text()),
        max(map(int, Path("peaks").read_text().split())) / 1024,
        float(amount) * (1024 if unit == "G" else 1),
        time.monotonic() - start,
    )


def show(title: str, header: str, rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    print(f"\n{title}\n\n| {header} |\n|{'---|' * (header.count('|') + 1)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def target(claim: str, met: bool) -> bool:
    print(f"\n{claim}: {'met' if met else 'MISSED'}.", flush=True)
    return met


def bytes_a_step(data: str) -> float:
    """As Open MPI counts them, on two ranks together: what ten more steps add."""
    totals = []
    for steps in (10, 20):
        # At this rate the results stay as they are, and so does the text sent for the CSV files.
        fit(data, 2, steps, ["train.learning_rate=1e-300"], mpi=COUNT_BYTES)
        text = "".join(Path(f"sent.{rank}.prof").read_text() for rank in (0, 1))
        totals.append(sum(map(int, re.findall(r"^E\t\d+\t\d+\t(\d+) bytes", text, re.MULTILINE))))
    return (totals[1] - totals[0]) / 10


def growth() -> bool:
    libraries = fit(simulate(10), 2, 1).peak
    rows = []
    for count in (20_000, 200_000):
        run = fit(simulate(count), 2, 8_000_000 // count)
        pace = 1e6 * run.summary["ms_per_step"] / run.summary["samples_per_step"]
        rows.append((count, pace, run.peak, run.estimate, bytes_a_step(simulate(count))))
    show(
        f"Ten times the data, at K = 4 on 2 ranks. A fit of ten rows takes {libraries:.0f} MiB.",
        "observations | ns a sample | peak MiB a rank | estimate, MiB | bytes sent a step",
        rows,
    )
    _, pace, memory, _, sent = (large / small for small, large in zip(*rows, strict=True))
    return target(
        f"Time x{pace:.2f} (at most 1.2), memory x{memory:.2f} (10), bytes x{sent:.2f} (1)",
        pace <= 1.2 and memory <= 10 and sent <= 1,
    )


def million() -> bool:
    data = simulate(1_000_000)
    runs = [fit(data, 2, 200, stop_at=100), fit(data, 2, 200, flag="--resume")]
    size = Path("run/checkpoint.h5").stat().st_size / 2**30
    show(
        f"A million observations, at K = 4 on 2 ranks. The checkpoint has {size:.2f} GiB.",
        "job | ends at step | ms a step | seconds | of which I/O | peak MiB a rank | estimate, MiB",
        [
            (
                *(run.summary[key] for key in ("status", "steps", "ms_per_step")),
                *(run.seconds, run.summary["timing"]["io"]["max"], run.peak, run.estimate),
            )
            for run in runs
        ],
    )
    return target("200 steps, a checkpoint and a resume", runs[1].summary["steps"] == 200)


def memory() -> bool:
    """Degree 2 has half the control points of degree 4, and nothing else differs."""
    data = simulate(200_000)
    rows = []
    for ranks in (1, 2, 4, 8):
        half, whole = (fit(data, ranks, 2, [f"posterior.degree={degree}"]) for degree in (2, 4))
        rows.append((ranks, 2 * (whole.peak - half.peak), whole.peak, whole.estimate))
    show(
        "Memory of the fullest rank, in MiB, for 200,000 observations at K = 4.",
        "ranks | posterior, with Adam's state | peak | estimate",
        rows,
    )
    worst = max(more[1] / fewer[1] for fewer, more in pairwise(rows))
    return target(f"Each doubling of ranks halves it (at worst x{worst:.3f})", worst < 0.525)


def project(states: int, settings: Sequence[str], rows_a_rank: int, total_rows: int) -> None:
    # A step's work is a part for each element, and a part that every rank repeats.
    sizes, work = (rows_a_rank // 10, rows_a_rank), []
    for rows in sizes:
        timing = fit(simulate(rows + 1, states), 1, 100, settings).summary["timing"]
        work.append((timing["compute"]["max"] + timing["optimizer"]["max"]) / 100)
    each = (work[1] - work[0]) / (sizes[1] - sizes[0])
    repeated = max(work[0] - each * sizes[0], 0)
    with h5py.File("run/checkpoint.h5") as file:
        shared, point = len(file["training/mean/shared"]), file["internal/points"].shape[1]

    def messages(ranks: int) -> float:
        line = ["smpirun", "-np", ranks, "-platform", "platform.xml", "-hostfile", "hosts"]
        line += ["--cfg=smpi/coll-selector:ompi", "--cfg=smpi/simulate-computation:no"]
        line += ["--log=root.thres:error", "./step", work[1], shared, point]
        return float(output_of(*line)) - float(work[1]) if ranks > 1 else 0

    table = []
    for ranks in (1, 4, 16, 64, 256, 1024):
        sent = messages(ranks)
        strong = repeated + each * -(-total_rows // ranks) + sent
        weak = work[1] + sent
        speedup = (repeated + each * total_rows) / strong
        table.append((ranks, 1e3 * sent, 1e3 * strong, speedup, 1e3 * weak, work[1] / weak))
    show(
        f"K = {states}: {shared:,} shared parameters; work of {1e6 * each:.3g} us an element "
        f"and {1e6 * repeated:.0f} us a step. Strong: {total_rows:,} elements. Weak: "
        f"{rows_a_rank:,} a rank.",
        "ranks | messages, ms | strong: ms a step | speed-up | weak: ms a step | efficiency",
        table,
    )


def projection() -> bool:
    Path("platform.xml").write_text(PLATFORM)
    Path("hosts").write_text("".join(f"n{host}\n" for host in range(1024)))
    output_of("smpicc", "-O2", HERE / "scaling_step.c", "-o", "step")
    project(4, [], 10_000, 1_000_000)
    project(38, ["model.drift.kind=mlp"], 640, 65_536)
    return True


def main() -> int:
    parts = {part.__name__: part for part in (growth, million, memory, projection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="may be repeated")
    chosen = parser.parse_args().only or parts
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        met = [parts[name]() for name in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
