"""Training on several GPUs or machines under torchrun. Every rank holds the whole patch, and draws its own views."""

import datetime
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from patchgen.errors import InputError

PATIENCE = datetime.timedelta(minutes=10)


class RankLostError(InputError):
    """Another rank has died or cannot be reached."""


class Team:
    """A team of one."""

    rank, size = 0, 1

    def mean(self, values: Tensor) -> Tensor:
        return values

    def most(self, *numbers: float) -> list[float]:
        """The greatest of each over the ranks. It does not wait for the device."""
        return list(numbers)

    def leaders[Value](self, value: Value) -> Value:
        """Rank 0's."""
        return value


ALONE = Team()


class Ranks(Team):
    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def mean(self, values: Tensor) -> Tensor:
        with _together():
            distributed.all_reduce(values)
        return values / self.size

    def most(self, *numbers: float) -> list[float]:
        values = torch.tensor(numbers, dtype=torch.float64)
        with _together():
            distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return values.tolist()

    def leaders[Value](self, value: Value) -> Value:
        box: list[Any] = [value]
        with _together():
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]


@contextmanager
def launched_team() -> Iterator[Team]:
    """The ranks that torchrun started, or else a team of one."""
    if int(os.environ.get("WORLD_SIZE", "1")) < 2:
        yield ALONE
    elif distributed.is_initialized():
        yield Ranks()
    else:
        has_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
        if has_gpus:
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_gpus else "gloo", timeout=PATIENCE)
        try:
            yield Ranks()
        finally:
            distributed.destroy_process_group()


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankLostError(
            "Another rank was lost. The run keeps its latest checkpoint: go on with --resume, on any number of ranks."
        ) from error
