"""Long work on rows, shared among the processes and kept on disk a block at a time."""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from numeracy.system import distributed
from numeracy.system.storage import written_aside
from numeracy.system.terminal import progress

Block = Mapping[str, Any]  # of arrays


def in_blocks(
    folder: Path, rows: np.ndarray, size: int, work: Callable[[np.ndarray], Block], description: str
) -> Iterator[Block]:
    """Do `work` on each `size` rows that `folder` lacks, and return all the blocks in order, to be read when needed.

    The processes meet after each round, so none waits for longer than one block takes.
    """
    paths = {start: folder / f"{start}.npz" for start in range(0, len(rows), size)}
    missing = distributed.on_first(lambda: [start for start, path in paths.items() if not _is_whole(path)])
    with progress(description, len(paths), len(paths) - len(missing)) as advance:
        for first in range(0, len(missing), distributed.world_size()):
            starts = missing[first : first + distributed.world_size()]
            for start in starts[distributed.rank() :][:1]:
                block = work(rows[start : start + size])
                with written_aside(paths[start]) as aside:
                    np.savez(aside, **block)
            distributed.barrier()
            advance(len(starts))
    return map(_read, paths.values())


def _read(path: Path) -> Block:
    with path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


def _is_whole(path: Path) -> bool:
    try:
        return bool(_read(path))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return False
