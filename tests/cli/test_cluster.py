"""The job scripts under a real SLURM, and mpirun across two hosts. Both live in namespaces."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from harness import PROGRAM, ROOT, code_blocks, error_of, hsde, losses, summary, table
from runs import outcome, require_namespaces, running, wait_for_plan, wait_until, write_deck

HERE = Path(__file__).parent
TWO_NODES = ("--nodes=2", "--ntasks-per-node=1")
ENDLESS = ("--set", "train.steps=100000000")


class Slurm:
    def __init__(self, pid, folder):
        self.enter = ["nsenter", f"--target={pid}", "--net", "--uts"]
        # The suite may itself run in a job, whose settings must not reach this cluster.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH"))}
        self.environment = inherited | {
            "SLURM_CONF": f"{folder}/slurm.conf",
            "HSDE_PROGRAM": str(PROGRAM),
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_mpi_yield_when_idle": "1",
        }

    def __call__(self, *words):
        line = [*self.enter, *map(str, words)]
        return subprocess.check_output(line, env=self.environment, text=True, timeout=60).strip()

    def submit(self, script, options, *arguments):
        return self("sbatch", "--parsable", *options, ROOT / "jobs" / script, *arguments)

    def wait(self, job):
        """Until the job has left the queue; returns its state, exit code and restarts."""
        wait_until(lambda: not self("squeue", "--noheader"), seconds=300, pause=0.2)
        fields = dict(re.findall(r"(\w+)=(\S+)", self("scontrol", "show", "job", job)))
        return fields["JobState"], fields["ExitCode"], int(fields["Restarts"])


@pytest.fixture(scope="module")
def cluster():
    require_namespaces()
    if not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "ip"])):
        pytest.skip("SLURM is not installed")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        private = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        log, ready = Path(folder, "log"), Path(folder, "ready")
        with running([*private, HERE / "slurm_cluster.sh", folder], log) as daemons:
            wait_until(lambda: ready.exists() or daemons.poll() is not None)
            assert ready.exists(), log.read_text()
            yield Slurm(daemons.pid, folder)


@pytest.fixture
def slurm(cluster):
    write_deck()
    yield cluster
    cluster("scancel", "--partition=test")
    for log in Path().glob("hsde-*.log"):
        print(log.read_text())


def test_many_nodes_requeues_when_signalled_and_ends_as_a_straight_run(slurm):
    write_deck(steps=30_000)  # still running when the signal comes
    job = slurm.submit("many_nodes.sbatch", TWO_NODES, "deck.toml", "--out", "my run")
    wait_for_plan(f"hsde-{job}.log")
    slurm("scancel", "--signal=USR1", job)
    assert slurm.wait(job) == ("COMPLETED", "0:0", 1)
    stopped = re.search(r"Stopped after (\d+) steps", log := Path(f"hsde-{job}.log").read_text())
    assert f"Resuming from step {stopped[1]}." in log
    hsde("fit", "deck.toml", "--out", "straight", ranks=2)
    assert outcome("my run") == outcome("straight")
    assert summary("my run")["nelbo"] == summary("straight")["nelbo"]


def test_many_nodes_is_not_requeued_after_an_error_a_cancel_or_too_many_stops(slurm):
    job = slurm.submit("many_nodes.sbatch", TWO_NODES, "absent.toml")
    assert slurm.wait(job) == ("FAILED", "2:0", 0)

    job = slurm.submit("many_nodes.sbatch", TWO_NODES, "deck.toml", *ENDLESS)
    wait_for_plan(f"hsde-{job}.log")
    slurm("scancel", job)
    assert slurm.wait(job)[::2] == ("CANCELLED", 0)
    assert Path("deck.run/checkpoint.h5").exists()

    options = (*TWO_NODES, "--export=ALL,HSDE_MAX_REQUEUES=0")
    job = slurm.submit("many_nodes.sbatch", options, "deck.toml", *ENDLESS, "--max-time=0.1")
    assert slurm.wait(job) == ("FAILED", "75:0", 0)


def test_one_node_stops_when_signalled_and_goes_on_when_submitted_again(slurm):
    job = slurm.submit("one_node.sbatch", ["--ntasks=2"], "deck.toml", *ENDLESS)
    wait_for_plan(f"hsde-{job}.log")
    slurm("scancel", "--signal=USR1", job)
    assert slurm.wait(job) == ("FAILED", "75:0", 0)
    steps = summary("deck.run")["steps"] + 5
    job = slurm.submit("one_node.sbatch", ["--ntasks=1"], "deck.toml", f"--set=train.steps={steps}")
    assert slurm.wait(job) == ("COMPLETED", "0:0", 0)
    assert f"Resuming from step {steps - 5}." in Path(f"hsde-{job}.log").read_text()


def test_tasks_that_mpi_does_not_join_are_refused(monkeypatch):
    write_deck()
    # This Open MPI aborts under a plain srun, where others start alone.
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "srun started 4 tasks" in error_of(hsde("fit", "deck.toml", expect=2))
    assert not Path("deck.run").exists()
    hsde("check", "deck.toml", ranks=2)


def test_the_documented_submission(slurm):
    Path("jobs").symlink_to(ROOT / "jobs")
    lines = code_blocks(ROOT / "docs/cluster.md", "sh")[1].replace("node=32", "node=1")
    job = slurm("bash", "-ec", lines).split()[-1]
    assert slurm.wait(job) == ("COMPLETED", "0:0", 0)
    assert summary("wake.run")["ranks"] == 2


def test_seeds(slurm):
    job = slurm.submit("seeds.sbatch", ["--array=3,5", "--ntasks=1"], "runs", "deck.toml")
    assert slurm.wait(job) == ("COMPLETED", "0:0", 0)
    for seed in (3, 5):
        hsde("fit", "deck.toml", "--force", settings={"train.seed": seed})
        assert outcome(f"runs/seed_{seed}") == outcome("deck.run")


def test_scaling(slurm):
    options = ["--nodes=2", "--ntasks-per-node=2"]
    job = slurm.submit("scaling.sbatch", options, "study", "deck.toml", "--set=train.steps=20")
    assert slurm.wait(job) == ("COMPLETED", "0:0", 0)
    rows = table("study/scaling.csv")
    assert [(row["ranks"], row["nodes"]) for row in rows] == [("1", "1"), ("2", "1"), ("4", "2")]
    one, four = summary("study/ranks_1"), summary("study/ranks_4")
    assert (four["ranks"], four["steps"]) == (4, 20)
    speedup = one["ms_per_step"] / four["ms_per_step"]
    assert float(rows[2]["efficiency"]) == pytest.approx(speedup / 4, abs=1e-3)


def test_mpirun_across_two_hosts():
    require_namespaces()
    write_deck(steps=20)
    environment = {name: value for name, value in os.environ.items() if name != "OMPI_MCA_btl"}
    line = ["unshare", "--mount", "--net", "--uts", HERE / "two_hosts.sh", PROGRAM]
    subprocess.run([*line, "fit", "deck.toml"], env=environment, timeout=120, check=True)
    assert summary("deck.run")["ranks"] == 3
    assert int(Path("bytes_from_b").read_text()) > 20 * 8 * 40  # the gradients, at the least
    hsde("fit", "deck.toml", "--out", "alone")
    np.testing.assert_allclose(losses("deck.run"), losses("alone"), rtol=1e-9)
