"""The commands that the README, the tutorials and --help show do work, when cut short."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import INPUTS, PROGRAM, ROOT, code_blocks, error_of, hsde
from runs import write_series

TASKS = ("forecast", "counts", "models", "equations", "tutorial_rom", "five_methods")
MANUAL = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")])
PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{page}.md" for page in TASKS),
]

BRIEF_PROGRAM = f"""#!/bin/sh
case $1 in
  fit | infer) set -- "$@" --set train.steps=10 ;;
  evaluate) set -- "$@" --set train.steps=5 --particles 16 --paths 16 ;;
  report) set -- "$@" --skip nelbo,filter ;;
esac
echo "$1" >>"$HSDE/commands"
exec {shlex.quote(str(PROGRAM))} "$@"
"""

# The simulation of the wake takes over a minute, so it is compiled, and small waves stand in.
SHORTCUTS = {"./wake wake.f32": "test -x wake && cp waves.f32 wake.f32", "40, 150": "5, 15"}


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def make_checkout():
    """Makes this folder a checkout that is built already, with one test, and the user's files."""
    shutil.copytree(ROOT / "jobs", "jobs")
    shutil.copytree(ROOT / "tests", "tests")
    Path("inputs").symlink_to(INPUTS)
    write_script(Path("jobs/build.sh"), "#!/bin/sh\n")
    write_script(Path("build/bin/hsde"), BRIEF_PROGRAM)
    Path("build/CTestTestfile.cmake").write_text("add_test(version bin/hsde --version)\n")

    shutil.copy(INPUTS / "data/predator_prey.csv", "counts.csv")
    frame, cell = np.ogrid[:2441, :150]
    waves = sum(np.sin(n * (cell / 24 - frame / 40)) / n for n in range(1, 11))
    waves += 0.01 * np.random.default_rng(0).normal(size=waves.shape)
    waves.astype(np.float32).tofile("waves.f32")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_of_the_page_runs(page, tmp_path):
    make_checkout()
    script = "".join(code_blocks(page, "sh"))
    for slow, quick in SHORTCUTS.items():
        script = script.replace(slow, quick)
    Path("build/bin/python3").symlink_to(sys.executable)
    path = f"{tmp_path}/build/bin:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", script],
        env=os.environ | {"HSDE": str(tmp_path), "PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-2000:]

    shown = re.findall(r"^ *(?:mpirun -n \d+ )?hsde (\w+)", script, re.M)
    assert shown
    assert set(shown) <= set(Path("commands").read_text().split())
    if "jobs/quickstart.sh" in script:
        assert Path("quickstart.run/report/report.html").exists()


def test_the_benchmark_prints_its_table():
    """On a few rows, whose times say nothing; so it may miss its target, but not fail."""
    (block,) = code_blocks(ROOT / "docs/performance.md", "sh")
    script = block.replace("python3", f"{sys.executable} -B").rstrip() + " --rows 16"
    done = subprocess.run(
        ["bash", "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.stderr == ""
    assert re.search(r"^\| 256 \| [\d.]+ \| \d+ \|$", done.stdout, re.M)


def test_every_deck_that_is_shown_lacks_only_its_data():
    decks = [block for page in MANUAL for block in code_blocks(page, "toml")]
    assert len(decks) > 5
    for deck in decks:
        Path("deck.toml").write_text(deck)
        assert "absent.csv" in error_of(
            hsde("check", "deck.toml", "--data", "absent.csv", expect=2)
        )


def test_the_reference_pages_snippets_and_commands_run():
    write_series("data.csv", [20, 13])
    Path("counts.csv").write_text(Path("data.csv").read_text().replace("y0", "prey"))
    hsde("fit", "counts.csv", settings={"model.drift.kind": "linear"})
    np.savez("trials.npz", y=np.random.default_rng(0).normal(size=(2, 9, 3)), t=np.arange(9))
    for page in ("data", "files"):
        for block in code_blocks(ROOT / f"docs/{page}.md", "python"):
            subprocess.run([sys.executable, "-c", block], check=True)
    assert "2: 0, 1" in hsde("check", "series.h5").stdout

    # The tutorial runs the commands that need a basis or an input.
    pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("predict", "report"))
    lines = re.findall(r"^    hsde (?!.*(?:--probe|--vary))(.*)", pages, re.M)
    assert len(lines) >= 5
    for line in lines:
        hsde(*re.sub(r"\w+\.csv", "counts.csv", line).replace("RUN", "counts.run").split())


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_the_lines_for_matlab_write_a_list_of_events():
    (lines,) = code_blocks(ROOT / "docs/data.md", "matlab")
    spikes = "spikes = {0.05:0.1:2, [], [0.3; 1.2]};"
    subprocess.run(["octave-cli", "--no-history", "--eval", spikes + lines], check=True)
    assert "3: 1, 2, 3" in hsde("check", "spikes.csv", settings={"data.bin": 0.1}).stdout


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([\w./]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-").lower() for t in titles]


def test_each_command_has_an_example_with_its_own_flags():
    listing = hsde("--help").stdout.lower().split("subcommands:")[1]
    commands = re.findall(r"^  ([a-z]+) ", listing, re.M)
    assert {"fit", "report", "simulate"} <= set(commands)
    for name in commands:
        usage, example = hsde(name, "--help").stdout.split("Example:")
        assert f"hsde {name} " in example
        assert set(re.findall(r"--[\w-]+", example)) <= set(re.findall(r"--[\w-]+", usage))


def test_version_names_the_libraries_and_agrees_with_the_citation():
    versions = dict(line.split(" ", 1) for line in hsde("--version").stdout.splitlines())
    assert versions.keys() >= {"instructions", "mpi", "petsc", "slepc", "hdf5", "eigen"}
    assert f"\nversion: {versions['hsde']}\n" in (ROOT / "CITATION.cff").read_text()
    assert f'version("{versions["hsde"]}")' in (ROOT / "cmake/spack/package.py").read_text()
