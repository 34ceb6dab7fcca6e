"""Stores small runs of a release, for tests/cli/test_formats.py: make.py PROGRAM.

Writes VERSION.tar.xz beside this script, where VERSION is the program's format. In it,
commands.json has the command that made each run, and those that made the other outputs.
"""

import json
import lzma
import signal
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np

# Between them: each drift, likelihood, posterior and optimiser, and known inputs.
DECKS = {
    "linear": """
data = { path = "waves.csv", channels = ["a", "b"], inputs.path = "push.csv" }
model.drift.kind = "linear"
train = { optimizer = "lbfgs", steps = 40 }
""",
    "mlp": """
data = { path = "waves.csv", channels = ["a", "b"] }
model.drift = { kind = "mlp", hidden = [3] }
model.observation.covariance = "full"
posterior = { kind = "amortized", encoder_size = 2, hidden = [3] }
train.steps = 40
""",
    "neural": """
data = { path = "counts.csv", inputs.path = "push.csv" }
model.drift.hidden = [3]
model.observation.kind = "poisson"
posterior = { covariance = "diagonal", degree = 2 }
train.steps = 40
""",
    "leading": """
data.path = "snapshots.pod/coefficients.csv"
model.drift = { hidden = [3], leading_states = 2 }
posterior = { covariance = "block", block_size = 2, degree = 2 }
train.steps = 40
""",
    "polynomial": """
data.path = "counts.csv"
model.latent_dim = 1
model.drift.kind = "polynomial"
model.observation = { kind = "poisson", link = "logistic" }
train = { optimizer = "lbfgs", steps = 40 }
""",
    "sparse": """
data = { path = "waves.csv", channels = ["a", "b"] }
model.drift = { kind = "polynomial", sparse = true }
posterior.degree = 2
train.steps = 40
""",
    "exact": """
data = { path = "waves.csv", channels = ["a", "b"] }
model.drift.kind = "linear"
train.steps = 40
""",
    "written": """
data.path = "waves.csv"
model.equations = "dx = -k * x dt + s dW; a ~ normal(x, sd)"
model.positive = ["k", "s"]
""",
    "chosen": """
data = { path = "waves.csv", channels = ["a"] }
train.steps = 40
""",
}
RUNS = {name: f"fit {name}.toml" for name in DECKS}
RUNS["infer"] = "infer sparse.finished --data waves.csv --set posterior.covariance=diagonal"
FORECAST = "--horizon 2 --step 1 --paths 16"
POD = "pod snapshots.h5 --modes 4"
OTHERS = [
    "simulate ou_spiral --trials 1 --observations 4",
    "simulate ou_spiral --trials 1 --observations 4 --format h5",
    "decode leading.finished/forecast/forecast.h5 --basis snapshots.pod/basis.h5",
    "sample linear.finished --paths 2 --duration 2",
    "evaluate linear.finished --skip nelbo,filter,spectra",
    "report polynomial.finished --skip nelbo,filter,forecast,spectra",
]


def write_inputs() -> None:
    random = np.random.default_rng(0)
    times = np.arange(10)
    waves = np.sin(times[:, None] / 2 + np.arange(5)) + 0.2 * random.normal(size=(10, 5))
    for name, header, rows in [
        ("waves", "time,a,b", np.c_[times, waves[:, :2]]),
        ("counts", "time,a,b", np.c_[times, random.poisson(4 * np.exp(waves[:, :2]))]),
        ("push", "time,push", np.array([[0, 1], [4, -1], [7, 0.5], [99, 0]])),
    ]:
        np.savetxt(f"{name}.csv", rows, "%.3g", ",", header=header, comments="")
    with h5py.File("snapshots.h5", "w") as file:
        file["snapshots"] = waves.round(2)
    for name, deck in DECKS.items():
        Path(f"{name}.toml").write_text(deck.lstrip())


def run(program: Path, line: str) -> None:
    subprocess.run([program, *line.split()], stdout=subprocess.DEVNULL, check=True)


def run_and_stop(program: Path, line: str, out: Path) -> None:
    """Stops the job after its first step. A checkpoint at each step slows it enough."""
    words = [*line.split(), "--set", "checkpoint.every_seconds=0"]
    with subprocess.Popen([program, *words], stdout=subprocess.PIPE, text=True) as job:
        next(text for text in job.stdout or () if text.startswith("step "))
        job.send_signal(signal.SIGTERM)
        job.communicate()
    if job.returncode != 75 or json.loads((out / "summary.json").read_text())["steps"] == 0:
        sys.exit(f"`{line}` did not stop part of the way. Try again.")


def cut_report(folder: Path) -> None:
    """The pictures are large. Without a ledger, their first bytes stand for them."""
    (folder / ".hsde-files").unlink(missing_ok=True)
    for file in [folder / "report.html", *folder.glob("*.png")]:
        file.write_bytes(file.read_bytes()[:256])


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main(program: Path, destination: Path) -> None:
    write_inputs()
    run(program, POD)
    runs = {}
    for name, start in RUNS.items():
        for status in ("finished",) if name == "chosen" else ("finished", "stopped"):
            out = f"{name}.{status}"
            runs[out] = f"{start} --out {out}"
            if status == "finished":
                run(program, runs[out])
            else:
                run_and_stop(program, runs[out], Path(out))
            run(program, f"forecast {out} {FORECAST}")
    for line in OTHERS:
        run(program, line)
    cut_report(Path("polynomial.finished/report"))
    commands = {"runs": runs, "forecast": FORECAST, "others": [*OTHERS, POD]}
    Path("commands.json").write_text(json.dumps(commands, indent=2))

    with h5py.File("linear.finished/results.h5") as file:
        archive = destination / f"{file.attrs['format_version']}.tar.xz"
    with lzma.open(archive, "wb", preset=9) as packed, tarfile.open(None, "w", packed) as tar:
        for path in sorted(Path().iterdir()):
            tar.add(path, filter=anonymous)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    paths = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(*paths)
