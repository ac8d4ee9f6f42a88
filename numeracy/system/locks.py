"""One writer for a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from numeracy.errors import UserError

LOCK = ".lock"


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Hold the folder's lock, which the system releases however this process ends."""
    lock = FileLock(folder / LOCK, blocking=wait)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"Another job is writing {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()
