"""Rows of floats that several processes stream to disk in any order, and that survive a kill."""

import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from numeracy.errors import RunError
from numeracy.system.terminal import progress

BLOCK_BYTES = 1 << 25


class RowLog:
    """Each process appends records (row number, values, checksum) to a file of its own in `folder`.

    No file has two writers, which network file systems need. A record that a crash cut or zeroed fails
    its checksum and is simply computed again.
    """

    def __init__(self, folder: Path, count: int, widths: Mapping[str, int]) -> None:
        self.folder, self.count, self.widths = folder, count, dict(widths)
        columns = [(f"_{name}", "<f4", (width,)) for name, width in widths.items()]
        self.record = np.dtype([("row", "<i8"), *columns, ("check", "<u8")])
        self._file: BinaryIO | None = None

    def append(self, rows: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        records = np.empty(len(rows), self.record)
        records["row"] = rows
        for name in self.widths:
            records[f"_{name}"] = arrays[name]
        records["check"] = self._checksums(records)
        if self._file is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = (self.folder / f"{uuid.uuid4().hex}.rows").open("wb")
        self._file.write(records.tobytes())
        self._file.flush()

    def close(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            file.close()

    def done(self) -> np.ndarray:
        """[count] bool: the rows that are on disk."""
        done = np.zeros(self.count, bool)
        for records in self._blocks():
            done[records["row"]] = True
        return done

    def collect(self, paths: Mapping[str, Path]) -> None:
        """Write each array, in row order, as a .npy file."""
        done = np.zeros(self.count, bool)
        arrays = {name: _allocate(paths[name], (self.count, width)) for name, width in self.widths.items()}
        with progress("Putting the rows in order", self.count) as advance:
            for records in self._blocks():
                done[records["row"]] = True
                for name, array in arrays.items():
                    array[records["row"]] = records[f"_{name}"]
                advance(len(records))
        if not done.all():
            raise RunError(
                f"{(~done).sum()} of {self.count} rows did not reach {self.folder}. "
                "Every node must see that folder: put it on a shared file system."
            )
        for array in arrays.values():
            array.flush()

    def _checksums(self, records: np.ndarray) -> np.ndarray:
        raw = records.view(np.uint8).reshape(len(records), self.record.itemsize)
        return np.array([xxhash.xxh3_64_intdigest(record[:-8].data) for record in raw], np.uint64)

    def _blocks(self) -> Iterator[np.ndarray]:
        size = self.record.itemsize
        for path in sorted(self.folder.glob("*.rows")):
            with path.open("rb") as file:
                while len(raw := file.read(max(BLOCK_BYTES // size, 1) * size)) >= size:
                    records = np.frombuffer(raw, self.record, len(raw) // size)
                    yield records[records["check"] == self._checksums(records)]


def _allocate(path: Path, shape: tuple[int, int]) -> np.memmap:
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    if hasattr(os, "posix_fallocate"):  # on a full disk, writing to a sparse map would be a bus error
        with path.open("rb+") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array
