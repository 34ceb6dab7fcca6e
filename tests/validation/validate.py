"""Remeasures the tables of docs/validation.md, and prints them. The exit code is 1 if a target is
missed. Experiments on published data need HSDE_DATA_DIR, and are skipped without it."""

import argparse
import os
import sys
from pathlib import Path

import pytest
from bare import bare, sloshing
from bench import Bench
from bounds import bounds
from harness import ROOT
from laws import dispersion, level_noise, outliers, pelts
from league import league
from lorenz import degrees, drift_bands, lorenz, methods
from optimum import few_rows, intervals, mechanisms, wells
from reduced_models import exact_flows, lorenz96, precision, von_karman, vortex, wake, wake_paper
from small_models import nile, rotifers, spiral
from user_models import counts, equations, groundwater
from written import predation, subjects, written

EXPERIMENTS = {
    experiment.__name__: experiment
    for group in (
        (league, bare, sloshing),
        (spiral, nile, rotifers),
        (wells, intervals, mechanisms, few_rows),
        (outliers, dispersion, pelts, level_noise),
        (written, predation, subjects),
        (lorenz, methods, degrees, drift_bands),
        (wake, wake_paper, lorenz96, von_karman, vortex, exact_flows, precision),
        (counts, groundwater, equations, bounds),
    )
    for experiment in group
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--work", type=Path, default=ROOT / "build/validation", help="for the runs")
    parser.add_argument("--resume", action="store_true", help="keep the fits that are there")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()}")

    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    bench = Bench(arguments.ranks, arguments.resume)
    for name in arguments.names or EXPERIMENTS:
        print(f"## {name}\n", flush=True)
        try:
            EXPERIMENTS[name](bench)
        except pytest.skip.Exception as reason:
            print(f"Skipped: {reason}\n")
    for target in bench.missed:
        print(f"Missed: {target}")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
