"""A dataset's folder in the cache.

Files are received into `.incoming/`, unpacked into `.incoming/staged`, and that is renamed `.ready` once
all are whole. They then move into the folder. While `.ready` exists the dataset does not count as present,
and the next call finishes the move.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from numeracy.downloads.archives import Refused, is_archive, path_inside, unpack
from numeracy.downloads.record import Record, sha256_of
from numeracy.downloads.sources import Source, remote_files
from numeracy.downloads.transfer import Unavailable, download
from numeracy.errors import UserError
from numeracy.readers.finding import find_files, name_matches
from numeracy.system.storage import cache_dir, fingerprint, remove
from numeracy.system.terminal import note

INCOMING, READY = ".incoming", ".ready"


def folder_of(source: Source) -> Path:
    return cache_dir() / "data" / source.name


def is_present(source: Source, needed: str) -> bool:
    folder = folder_of(source)
    # In this order: a file seen while `.ready` is gone afterwards belongs to a finished move.
    return folder.is_dir() and bool(find_files(folder, needed)) and not (folder / READY).exists()


def fetch(source: Source, needed: str) -> Path:
    """The dataset's folder, holding a file whose name matches `needed`. Downloads only if none does."""
    folder = folder_of(source)
    try:
        if not is_present(source, needed):
            with _locked(folder):
                _obtain(source, needed, folder)
        _verify(folder, needed)
    except Unavailable as error:
        raise UserError(f"Cannot get {source.name}: {error}.\n{_by_hand(source, needed)}") from error
    except OSError as error:
        raise UserError(
            f"Cannot keep {source.name} in {folder}: {error.strerror or error}. "
            "Make room there, set NUMERACY_CACHE to another folder, or set data.path to your own copy."
        ) from error
    return folder


def _by_hand(source: Source, needed: str) -> str:
    how = source.manual or f"Download it from {', '.join(source.addresses) or 'its publisher'}"
    return (
        f"{how.rstrip('.')}.\nPut the files (names matching {needed}), or their archive, in "
        f"{folder_of(source)}, or set data.path to where they are."
    )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        note(f"Waiting for another process that is downloading {folder.name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _obtain(source: Source, needed: str, folder: Path) -> None:
    _publish(folder)
    if not is_present(source, needed):
        _unpack_own_archives(folder)
    if is_present(source, needed):
        return
    if source.manual:
        raise Unavailable("its text is not distributed")
    record = Record.load(folder)
    origin = " ".join([*source.urls, source.hub_dataset, *source.hub_patterns]).strip()
    if origin not in record.origins or _recorded(record, needed):
        _download(source, folder, origin)
    if not is_present(source, needed):
        names = sorted(Record.load(folder).files)
        raise Unavailable(f"the download lacks the wanted files; it has {', '.join(names[:20]) or 'none'}")


def _download(source: Source, folder: Path, origin: str) -> None:
    remotes = remote_files(source)
    with _staging(folder, [origin]) as staged:
        received = {}
        for remote in remotes:
            try:
                path = path_inside(staged, remote.path)
            except Refused as error:
                raise Unavailable(f"its listing {error}") from error
            if path:
                # Named by address, so that bytes from one address are never continued from another.
                received[path] = whole = folder / INCOMING / fingerprint(remote.url) / path.name
                if not whole.exists():
                    note(f"Downloading {remote.path} ({source.licence}) to {folder}")
                    download(remote, whole)
        for path, whole in received.items():
            try:
                if is_archive(path.name):
                    unpack(whole, path.parent)
            except Refused as error:
                whole.unlink()
                raise Unavailable(f"{path.name} {error}") from error
        for path, whole in received.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            whole.replace(path)
    remove(folder / INCOMING)


def _unpack_own_archives(folder: Path) -> None:
    """An archive that the user put in the folder serves as well as a download."""
    known = Record.load(folder).files
    for path in sorted(folder.iterdir()):
        if is_archive(path.name) and path.name not in known and not path.name.startswith("."):
            try:
                with _staging(folder, []) as staged:
                    unpack(path, staged)
            except Refused as error:
                raise UserError(f"{path} {error}. Replace or remove it.") from error


@contextmanager
def _staging(folder: Path, origins: list[str]) -> Iterator[Path]:
    """Yield an empty folder, whose files are hashed and published only if the block ends well."""
    staged = folder / INCOMING / "staged"
    remove(staged)
    staged.mkdir(parents=True)
    try:
        yield staged
        record = Record(staged, origins)
        for path in sorted(filter(Path.is_file, staged.rglob("*"))):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            record.files[path.relative_to(staged).as_posix()] = {"sha256": sha256_of(path)}
        record.save()
        staged.rename(folder / READY)
    finally:
        remove(staged)
    _publish(folder)


def _publish(folder: Path) -> None:
    """Every step can be repeated, so a kill at any point is harmless."""
    ready = folder / READY
    if not ready.exists():
        return
    record, new = Record.load(folder), Record.load(ready)
    for name, entry in new.files.items():
        target = folder / name
        if (ready / name).exists():
            if os.path.lexists(target) and name not in record.files:
                continue  # the user's own file stays
            target.parent.mkdir(parents=True, exist_ok=True)
            (ready / name).replace(target)
            record.files[name] = entry
            record.mark_checked(name)
        else:  # moved before a kill, and hashed again when it is first used
            record.files[name] = entry
    record.origins = sorted({*record.origins, *new.origins})
    record.save()
    spent = folder / INCOMING / "spent"
    remove(spent)
    spent.parent.mkdir(exist_ok=True)
    ready.rename(spent)
    remove(spent)


def _verify(folder: Path, needed: str) -> None:
    record = Record.load(folder)
    for name in _recorded(record, needed):
        path = folder / name
        if path.exists() and record.is_untouched(name):
            continue
        if not path.exists() or sha256_of(path) != record.files[name]["sha256"]:
            raise UserError(
                f"{path} has been {'changed' if path.exists() else 'removed'} since it was downloaded. "
                f"Delete {folder} to download it again. To use changed data, move it away and set data.path."
            )
        with suppress(OSError), _locked(folder):  # a shared cache may be read-only
            latest = Record.load(folder)
            latest.mark_checked(name)
            latest.save()


def _recorded(record: Record, needed: str) -> list[str]:
    return [name for name in record.files if name_matches(Path(name).name, needed)]
