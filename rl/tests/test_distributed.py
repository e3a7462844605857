"""Two gloo ranks on loopback."""

import os
import socket
import subprocess
import sys

import pytest
import torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}

# Runs the `footfall` command, and keeps what every rank ended up with.
SCRIPT = """
import os, sys, torch
from footfall_console.cli import main
from footfall_rl.training.trainer import Trainer

run = Trainer.run

def run_and_keep(self, should_stop):
    outcome = run(self, should_stop)
    folder = sys.argv[1 + sys.argv.index("--resume" if "--resume" in sys.argv else "--run-dir")]
    torch.save(self._learner.state_dict(), f"{folder}.rank{os.environ['RANK']}")
    return outcome

Trainer.run = run_and_keep
if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def torchrun(tmp_path, arguments, preamble="", status=0):
    (tmp_path / "script.py").write_text(preamble + SCRIPT)
    launcher = "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port"
    command = [
        sys.executable,
        *launcher.split(),
        free_port(),
        tmp_path / "script.py",
        *map(str, arguments),
    ]
    done = subprocess.run(
        command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_ranks_keep_identical_weights_from_different_experience(
    algo, run, tmp_path, assert_equal_states
):
    extra = {"ppo": ("--learner.schedule", "kl"), "fast_td3": ("--mode", "async")}.get(algo, ())
    output = torchrun(tmp_path, run.arguments(algo, ("--steps", 320, *extra)))
    if algo == "ppo":
        torchrun(tmp_path, ["train", "--resume", run.folder, "--steps", 480])
    assert output.count("Completed after 320 env steps") == 1
    assert run.summary["vector_steps"] == (30 if algo == "ppo" else 20)
    assert run.summary["updates"] > 10
    assert_equal_states(*(torch.load(f"{run.folder}.rank{rank}") for rank in (0, 1)))
    first, second = (rank["collector"]["env"]["fields"]["qpos"] for rank in run.checkpoint["ranks"])
    assert (first != second).any()


COUNT_MEETINGS = """
from footfall_rl.distributed import ProcessGroup

def highest(self, value, highest=ProcessGroup.highest):
    if self.is_leader:
        print("ranks meet")
    return highest(self, value)

ProcessGroup.highest = highest
"""

LOSE_A_COLLECTOR = """
import os
from footfall_env_core.errors import RunError
from footfall_rl.training.collector import LocalCollector

def next_step(self, next_step=LocalCollector.next_step):
    if os.environ["RANK"] == "1" and self._step == 8:
        raise RunError("it is lost")
    return next_step(self)

LocalCollector.next_step = next_step
"""


@pytest.mark.slow
def test_ppos_ranks_meet_once_a_rollout(run, tmp_path):
    output = torchrun(tmp_path, run.arguments("ppo", ("--steps", 16 * 18)), COUNT_MEETINGS)
    assert output.count("ranks meet") == 3 + 1  # and once to stop


@pytest.mark.slow
def test_ranks_that_stopped_at_different_steps_resume_together(run, tmp_path, assert_equal_states):
    torchrun(tmp_path, run.arguments("ppo", ("--steps", 480)), LOSE_A_COLLECTOR, status=1)
    assert [len(rank["experience"]["rollout"]) for rank in run.checkpoint["ranks"]] == [5, 2]
    torchrun(tmp_path, ["train", "--resume", run.folder])
    assert run.summary["status"] == "completed"
    assert_equal_states(*(torch.load(f"{run.folder}.rank{rank}") for rank in (0, 1)))


@pytest.mark.slow
def test_a_dead_rank_fails_the_job(run):
    """Started by hand, as on two nodes, where no launcher would stop the survivor."""
    job = LOOPBACK | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    follower = run.start(environment=job | {"RANK": "1"})
    leader = run.start(environment=job | {"RANK": "0"})
    run.wait_for("steps/s")
    follower.kill()
    assert leader.wait(30) == 1
    assert "rank 0 lost contact with another rank" in run.output
    assert run.summary["status"] == "failed"


@pytest.mark.slow
def test_ranks_train_one_student(run, tmp_path, assert_equal_states):
    flags = ["--teacher", "go2-walk", "--steps", 192, "--learner.rollout-steps", 4]
    torchrun(tmp_path, run.arguments("distill", flags))
    first, second = (torch.load(f"{run.folder}.rank{rank}") for rank in range(2))
    assert first["_extra_state"]["updates"] == 24
    assert_equal_states(first, second)


@pytest.mark.slow
def test_ranks_that_take_gradients_keep_identical_weights(run, tmp_path, assert_equal_states):
    torchrun(tmp_path, run.arguments("apg", ("--steps", 288)))
    torchrun(tmp_path, ["train", "--resume", run.folder, "--steps", 480])
    assert run.summary["vector_steps"] == 30
    assert_equal_states(*(torch.load(f"{run.folder}.rank{rank}") for rank in (0, 1)))
    first, second = (rank["collector"]["env"]["fields"]["qpos"] for rank in run.checkpoint["ranks"])
    assert (first != second).any()
