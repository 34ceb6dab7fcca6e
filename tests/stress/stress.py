"""Many ranks give the result of one, and kills at any moment of a bare fit lose nothing."""

import argparse
import contextlib
import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from harness import command, hsde, summary, table
from numpy.typing import NDArray
from runs import children, datasets, kill, running, wait_until, write_series

BRIEF: dict[str, object] = {"train.steps": 200}


def forecast(run: str, ranks: int) -> NDArray[np.float64]:
    """The mean and the outer quantiles, at each time and channel."""
    hsde("forecast", run, "--horizon", 10, "--step", 1, ranks=ranks, timeout=3600)
    rows = table(f"{run}/forecast/forecast.csv")
    return np.array([[float(row[name]) for name in ("mean", "q05", "q95")] for row in rows])


def fit_equations(ranks: int) -> list[float]:
    """The estimates of a model with an effect by trial."""
    settings = {
        "model.equations": "dx = -k * x dt + s dW; y0 ~ normal(x + level, sd)",
        "model.by_trial": '["level"]',
        "model.positive": '["k", "s"]',
    }
    run = f"equations{ranks}"
    hsde("fit", "short.csv", "--out", run, ranks=ranks, settings=settings, timeout=3600)
    return [float(row["estimate"]) for row in table(f"{run}/parameters.csv")]


def many_ranks(count: int) -> None:
    write_series("short.csv", [20] * 8)
    np.testing.assert_allclose(fit_equations(count), fit_equations(1), rtol=1e-3, atol=1e-3)
    print(f"{count} ranks fit equations as one does", flush=True)
    write_series("data.csv", [150, 90])
    for ranks in (1, count):
        hsde("fit", "data.csv", "--out", ranks, ranks=ranks, settings=BRIEF, timeout=6 * 3600)
    one, many = summary("1"), summary(str(count))
    assert many["ranks"] == count
    names = [[entry["name"] for entry in run["candidates"]] for run in (one, many)]
    assert names[0] == names[1], names
    assert many["model"] == one["model"], (one["model"], many["model"])
    expected = forecast("1", 1)
    # An optimiser amplifies rounding, and a forecast of one model does not.
    np.testing.assert_allclose(forecast(str(count), 1), expected, atol=1e-2)
    np.testing.assert_allclose(forecast("1", count), expected, atol=1e-9)
    print(f"{count} ranks fit and forecast as one does: {many['model']}")


def stage_in(log: str) -> str:
    """What a fit was doing, by the last line of progress in its log."""
    stages = re.findall(r"^(search|contest|step|Wrote)", log, re.M)
    return str(stages[-1]) if stages else "start"


def random_kills(count: int) -> None:
    """Each fit is killed again and again until it ends, and must end as a straight one does."""
    random = np.random.default_rng(0)
    write_series("data.csv", [72], channels=1)
    settings = BRIEF | {"checkpoint.every_seconds": 0}
    started = time.monotonic()
    hsde("fit", "data.csv", "--out", "straight", ranks=2, settings=settings)
    duration = time.monotonic() - started
    straight = summary("straight")
    line = command("fit", "data.csv", "--out", "run", "--resume", ranks=2, settings=settings)
    kills: Counter[str] = Counter()
    fits = 0
    while kills.total() < count:
        shutil.rmtree("run", ignore_errors=True)
        while True:
            resumable = Path("run/checkpoint.h5").exists()
            with running(line) as job:
                wait_until(lambda: len(children(job.pid)) == 2 or job.poll() is not None)
                ranks = children(job.pid)
                if random.random() < 0.9:  # the others strike while it starts
                    wait_until(lambda: Path("log").stat().st_size > 0 or job.poll() is not None)
                time.sleep(random.uniform(0, duration / min(count, 20)))
                if kills.total() < count and ranks and job.poll() is None:
                    kill(ranks if random.random() < 0.5 else [int(random.choice(ranks))])
                code = job.wait(600)
            log = Path("log").read_text()
            assert code not in (2, 3, 4, 75), log
            assert "damaged" not in log, log
            if resumable and "\nobservations " in log:
                assert "Resuming" in log, log
            if code == 0:
                break
            kills[stage_in(log)] += 1
            if Path("run/checkpoint.h5").exists():
                datasets("run/checkpoint.h5")
        for key in ("model", "candidates", "fit"):
            assert summary("run")[key] == straight[key], (key, summary("run")[key], straight[key])
        assert not list(Path("run").glob(".hsde-partial-*"))
        fits += 1
    print(f"{kills.total()} kills of {fits} fit(s) lost nothing. By stage: {dict(kills)}")


def main() -> None:
    checks = {"ranks": (many_ranks, 64), "kills": (random_kills, 1000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("count", type=int, nargs="?", help="of ranks (64), or of kills (1,000)")
    arguments = parser.parse_args()
    check, usual = checks[arguments.check]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        check(arguments.count or usual)


if __name__ == "__main__":
    main()
