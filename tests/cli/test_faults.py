"""Kills, damaged files and disks that refuse: a clear error or the fallback, never wrong values."""

import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import MPIRUN, command, error_of, hsde, losses
from runs import (
    ENDLESS,
    children,
    datasets,
    kill,
    outcome,
    require_namespaces,
    running,
    wait_for_plan,
    wait_until,
    write_deck,
)

FIT = ("fit", "deck.toml", "--out", "run", "--resume")
EVERY_STEP = {"checkpoint.every_seconds": 0}
CHECKPOINT = Path("run/checkpoint.h5")
PREVIOUS = Path("run/checkpoint.previous.h5")


@pytest.fixture(autouse=True)
def deck(in_empty_folder):
    write_deck()


def partial_files():
    return list(Path("run").glob(".hsde-partial-*"))


def saved_step():
    return datasets(CHECKPOINT)["training/step"] if CHECKPOINT.exists() else 0


def wrapped(wrapper, ranks, settings={}):  # noqa: B006
    line = [*wrapper, *command(*FIT, ranks=ranks, settings=settings)]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, check=False)


def test_fifty_kills_at_random_moments_lose_nothing():
    random = np.random.default_rng(0)
    settings = {"train.steps": 3000}
    step = within_a_write = 0
    for attempt in range(50):
        with running(command(*FIT, ranks=2, settings=settings | EVERY_STEP)) as job:
            wait_for_plan()
            ranks = children(job.pid)
            if attempt % 5 == 4:  # however slow the disk, the fit gets on
                wait_until(lambda before=step: saved_step() > before)
            time.sleep(random.uniform(0, 0.05))
            kill(ranks if random.random() < 0.5 else [random.choice(ranks)])
            assert job.wait(60) not in (0, 2, 3, 75)
        log = Path("log").read_text()
        assert "damaged" not in log
        assert step == 0 or f"Resuming from step {step}." in log
        within_a_write += len(partial_files())
        step, before = saved_step(), step
        assert step >= before
    assert within_a_write >= 10
    hsde(*FIT, ranks=2, settings=settings)
    hsde("fit", "deck.toml", "--out", "straight", ranks=2, settings=settings)
    assert outcome("run") == outcome("straight")
    assert not partial_files()


def unfinished_run(ranks):
    """Leaves the checkpoints of steps 39 and 40, and returns what a resume must end with."""
    hsde(*FIT, ranks=ranks, settings=EVERY_STEP)
    expected = outcome("run")
    for name in ("summary.json", "results.h5"):
        Path("run", name).unlink()
    return expected


def flip(path, offset):
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 0x10
    path.write_bytes(contents)


def last_byte_of(name):
    with h5py.File(CHECKPOINT) as file:
        return file[name].id.get_offset() + file[name].id.get_storage_size() - 1


DAMAGE = {
    "empty": lambda: os.truncate(CHECKPOINT, 0),
    "truncated": lambda: os.truncate(CHECKPOINT, CHECKPOINT.stat().st_size // 2),
    "the last rank's points": lambda: flip(CHECKPOINT, last_byte_of("internal/points")),
    "the root's history": lambda: flip(CHECKPOINT, last_byte_of("training/history")),
    "the deck": lambda: flip(CHECKPOINT, last_byte_of("deck")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(damage):
    expected = unfinished_run(ranks=3)
    DAMAGE[damage]()
    result = hsde(*FIT, ranks=3)
    assert result.stderr.count("Falling back to checkpoint.previous.h5") == 1
    assert "Resuming from step 39." in result.stderr
    assert outcome("run") == expected
    assert datasets(PREVIOUS)["training/step"] == 39


def test_a_byte_flipped_anywhere_never_gives_wrong_values():
    expected = unfinished_run(ranks=1)
    Path("run").rename("whole")
    size = Path("whole/checkpoint.h5").stat().st_size
    fallbacks = 0
    for offset in np.random.default_rng(0).integers(0, size, 40):
        shutil.rmtree("run", ignore_errors=True)
        shutil.copytree("whole", "run")
        flip(CHECKPOINT, offset)
        messages = hsde(*FIT).stderr
        assert all(line.startswith("hsde: notice") for line in messages.splitlines()), messages
        fallbacks += "Falling back" in messages
        assert outcome("run") == expected, offset
    assert fallbacks >= 20


@pytest.mark.parametrize("ranks", [1, 3])
def test_two_damaged_checkpoints_are_an_error(ranks):
    unfinished_run(ranks=1)
    os.truncate(CHECKPOINT, 100)
    flip(PREVIOUS, 20)
    message = error_of(hsde(*FIT, ranks=ranks, expect=4))
    assert all(part in message for part in (str(CHECKPOINT), str(PREVIOUS), "--force"))


@pytest.mark.parametrize("name", ["summary.json", "results.h5"])
def test_resume_writes_a_truncated_result_again(name):
    hsde(*FIT)
    expected = outcome("run")
    os.truncate(Path("run", name), 50)
    assert "Resuming from step 40." in hsde(*FIT).stderr
    assert outcome("run") == expected


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("room", ["16k", "220k"])
def test_a_full_disk_is_one_error_and_spares_the_checkpoint(ranks, room):
    require_namespaces()
    Path("run").mkdir()
    script = f'mount -t tmpfs -o size={room} tmpfs run && "$@"; code=$?; cp -r run kept; exit $code'
    result = wrapped(["unshare", "--mount", "sh", "-c", script, "sh"], ranks, EVERY_STEP)
    assert result.returncode == 4
    assert "run/checkpoint.h5: No space left" in error_of(result)
    Path("kept").replace("run")
    assert not partial_files()
    assert CHECKPOINT.exists() == (room != "16k")
    hsde(*FIT, ranks=ranks)
    hsde("fit", "deck.toml", "--out", "straight", ranks=ranks)
    assert outcome("run") == outcome("straight")


@pytest.mark.parametrize(("ranks", "limited"), [(1, 0), (3, 0), (3, 2)])
def test_a_limit_on_file_size_ends_the_job_and_spares_the_checkpoint(ranks, limited):
    constant = {"train.schedule": "constant"}
    with running(command(*FIT, ranks=ranks, settings=ENDLESS | EVERY_STEP | constant)) as job:
        wait_until(PREVIOUS.exists)
        pid = children(job.pid)[limited] if ranks > 1 else job.pid
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, 8192))  # as `ulimit -f`
        assert job.wait(60) == 4
    log = Path("log").read_text()
    assert log.count("hsde: error:") == 1
    assert "Cannot write run/checkpoint.h5" in log
    settings = constant | {"train.steps": saved_step() + 5}
    assert "damaged" not in hsde(*FIT, ranks=ranks, settings=settings).stderr
    hsde("fit", "deck.toml", "--out", "straight", ranks=ranks, settings=settings)
    assert np.array_equal(losses("run"), losses("straight"))


def with_one_rank_changed(rank, ranks, before):
    """Fits, with the words `before` ahead of one rank's command."""
    line = list(MPIRUN)
    for n in range(ranks):
        line += ["-n", "1", *(before if n == rank else []), *command(*FIT), ":"]
    with running(line[:-1]) as job:
        return subprocess.CompletedProcess(line, job.wait(60), "", Path("log").read_text())


@pytest.mark.parametrize(("rank", "ranks"), [(0, 1), (0, 3), (2, 3)])
@pytest.mark.parametrize(("call", "tries"), [("pwrite64", 9), ("fsync", 2)])
def test_a_disk_that_fails_at_any_stage_of_a_write_is_one_error(rank, ranks, call, tries):
    """strace fails the rank's calls from the nth on, through the checkpoint and the results."""
    strace = ["strace", "-o", "calls", "-e", f"trace={call}"]
    if not shutil.which("strace") or subprocess.run([*strace, "true"], check=False).returncode:
        pytest.skip("strace is missing or not allowed")
    assert with_one_rank_changed(rank, ranks, strace).returncode == 0
    expected = outcome("run")
    calls = Path("calls").read_text().count(call)
    assert calls >= tries
    for nth in np.linspace(1, calls + 1, tries, endpoint=False, dtype=int):
        shutil.rmtree("run")
        fault = ["-e", f"inject={call}:error=EDQUOT:when={nth}+"]
        result = with_one_rank_changed(rank, ranks, strace + fault)
        assert result.returncode == 4, nth
        assert re.search(r"Cannot write run/\S+: Disk quota exceeded", error_of(result)), nth
        assert not partial_files(), nth
        assert "damaged" not in hsde(*FIT, ranks=ranks).stderr, nth
        assert outcome("run") == expected, nth


def test_a_folder_that_one_rank_does_not_see_is_an_error_before_training():
    Path("elsewhere").mkdir()
    for name in ("deck.toml", "data.csv"):
        shutil.copy(name, "elsewhere")
    result = with_one_rank_changed(1, 2, ["-wdir", "elsewhere"])
    assert result.returncode == 4
    assert "rank 1 does not see its folder" in error_of(result)
    assert "step " not in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_unwritable_folder_is_an_error_before_training(ranks):
    Path("run").mkdir()
    Path("run/.lock").touch()
    Path("run").chmod(0o555)
    as_any_user = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    result = wrapped(as_any_user, ranks)
    assert result.returncode == 4
    assert "Permission denied" in error_of(result)
    assert "step " not in result.stdout


def test_a_fit_beyond_the_limit_on_addresses_is_refused():
    write_deck(lengths=[3000])
    wide = {"model.latent_dim": 100, "posterior.covariance": "full", "posterior.degree": 4}
    line = ["prlimit", f"--as={1 << 30}", *command(*FIT, settings=wide)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 2
    assert re.search(r"needs about .* a rank has \d+ MiB", error_of(result))
