"""Small messages between the processes of a run. With one process, each is a plain call."""

import gc
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from numeracy.errors import UserError

T = TypeVar("T")

# Messages travel over gloo even when gradients travel over NCCL, so they never wait for a GPU.
_messages: dist.ProcessGroup | None = None


def connect(backend: str, timeout: timedelta) -> None:
    """Join the processes that RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT describe."""
    global _messages
    if not dist.is_initialized():
        dist.init_process_group(backend, timeout=timeout)
        _messages = dist.new_group(backend="gloo", timeout=timeout)


def disconnect() -> None:
    """Join gloo's threads. One that is still freeing a tensor as Python exits aborts the process."""
    global _messages
    if _messages is not None:
        barrier()
        _messages = None
        dist.destroy_process_group()
        gc.collect()  # a Trainer's reference cycles hold the group too


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gather(mine: T) -> list[T]:
    """Every process's value, in rank order, on every process."""
    if world_size() == 1:
        return [mine]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, mine, group=_messages)
    return values


def barrier() -> None:
    gather(None)


def on_any(*flags: bool) -> list[bool]:
    """For each flag, whether any process has it set."""
    if world_size() == 1:
        return list(flags)
    counts = torch.tensor(flags, dtype=torch.int32)
    dist.all_reduce(counts, group=_messages)
    return [bool(count) for count in counts]


def on_first(work: Callable[[], T]) -> T:
    """Run `work` on rank 0 alone. Every process gets its result, or its `UserError`."""
    if world_size() == 1:
        return work()
    outcome: Any = None
    if rank() == 0:
        try:
            outcome = work()
        except UserError as error:
            outcome = error
    outcome = gather(outcome)[0]
    if isinstance(outcome, UserError):
        raise outcome
    return outcome
