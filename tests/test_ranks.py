"""Training on two ranks, over loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
import safetensors.torch
import torch
from conftest import TOY

import patchgen


def ranks(*arguments):
    """As torchrun starts them, but with no agent to end the survivor."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    command = [sys.executable, "-m", "patchgen", "train", "--device", "cpu", *map(str, arguments)]
    environment = os.environ | meeting | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return [
        subprocess.Popen(command, env=environment | {"RANK": str(n)}, stderr=subprocess.PIPE, text=True) for n in (0, 1)
    ]


def adam(folder):
    return safetensors.torch.load_file(folder / "checkpoint.safetensors")["adam"]


def test_two_ranks_give_the_gradient_of_one_with_both_batches(scenes, tmp_path, monkeypatch):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    flags = ["--model", TOY, "--target", "red", "--photos", scenes, "--steps", "1", "--device", "cpu"]
    subprocess.run([*torchrun, "-m", "patchgen", "train", *flags, "--out", tmp_path / "two"], check=True)
    monkeypatch.setattr("patchgen.attacks.training.CPU_LANES", 4)
    patchgen.jobs.train(out=tmp_path / "one", model=TOY, target="red", photos=scenes, steps=1, device="cpu")
    mean_of_two, sum_of_one = adam(tmp_path / "two")[1], adam(tmp_path / "one")[1]
    assert sum_of_one.any() and torch.allclose(2 * mean_of_two, sum_of_one, rtol=1e-3, atol=1e-7)


def test_a_lost_rank_leaves_a_checkpoint_that_one_rank_takes(scenes, tmp_path):
    leader, other = ranks("--model", TOY, "--target", "red", "--photos", scenes, "--seconds", 200, "--out", tmp_path)
    try:
        while not (tmp_path / "checkpoint.safetensors").exists():
            assert leader.poll() is None
            time.sleep(0.2)
        time.sleep(0.3)
        saved = patchgen.Run.open(tmp_path).record.training.outcome.steps
        other.send_signal(signal.SIGKILL)
        assert "--resume" in leader.communicate(timeout=60)[1] and leader.returncode == 2
    finally:
        leader.kill(), other.kill(), other.communicate()
    lost_at = patchgen.Run.open(tmp_path).record.training.outcome.steps
    run = patchgen.jobs.train(out=tmp_path, resume=True, model=TOY, steps=lost_at + 5)
    outcome = run.record.training.outcome
    assert lost_at >= saved and outcome.views == 16 * lost_at + 8 * 5
    assert run.trials(run.scored()).rate().success == pytest.approx(1, abs=0.15)
