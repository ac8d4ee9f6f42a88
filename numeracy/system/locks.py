"""One writer for a folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from numeracy.errors import UserError

LOCK, LEASE = ".lock", ".lock.lease"
LEASE_SECONDS = 60.0
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as from Lustre without flock, or NFS without lockd


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[BaseFileLock]:
    """Hold the folder's lock, which comes free however this process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = _acquire(folder, wait)
    except Timeout:
        raise UserError(f"Another job is writing {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    try:
        yield lock
    finally:
        lock.release()


def _acquire(folder: Path, wait: bool) -> BaseFileLock:
    # filelock's own fallback is a marker that a killed job leaves for good, if its successor is on another host.
    lock: BaseFileLock = FileLock(folder / LOCK, blocking=wait, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        # A lease lapses unless its holder renews it. Only watching it for that long tells the living from the dead.
        lock = SoftFileLease(folder / LEASE, lease_duration=LEASE_SECONDS)
        lock.acquire(timeout=-1 if wait else 1.5 * LEASE_SECONDS, poll_interval=LEASE_SECONDS / 60)
    return lock
