"""Unpacking that writes only plain files, only under its folder, and only so much."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from numeracy.readers import limits

MAX_MEMBERS = 100_000
_BLOCK = 1 << 20
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)

Members = Iterator[tuple[str, int, IO[bytes] | None]]  # name, size, content (none for a folder)


class Refused(Exception):
    """Something is wrong with an archive or a listing. The message goes on from its name."""


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".tar.gz", ".tgz", ".tar"))


def path_inside(folder: Path, name: str) -> Path | None:
    """Where a name that a stranger chose goes. Nowhere if hidden, as the cache's own files are."""
    path = PureWindowsPath(name)  # which takes both kinds of slash, and knows drives
    if path.anchor or ".." in path.parts or "\0" in name:
        raise Refused(f"names the path {name!r}, which leads outside its folder")
    if not path.parts or any(part.startswith(".") or part == "__MACOSX" for part in path.parts):
        return None
    return folder.joinpath(*path.parts)


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    room = min(limits.unpacked_limit(archive), shutil.disk_usage(folder).free)
    members = _zip_members(archive) if archive.suffix.lower() == ".zip" else _tar_members(archive)
    total, written = 0, set()
    try:
        for count, (name, size, content) in enumerate(members, 1):
            total += size  # neither library reads past a member's stated size
            if total > room:
                raise Refused(f"unpacks to over {room / 1e6:,.0f} MB, which is all that is allowed or free")
            if count > MAX_MEMBERS:
                raise Refused(f"holds over {MAX_MEMBERS:,} files, which is the limit")
            if (path := path_inside(folder, name)) and content:
                if path in written:
                    raise FileExistsError
                written.add(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file, _BLOCK)
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise Refused(f"holds a second file named {name!r}") from error
    except (*_DAMAGE, RuntimeError) as error:  # zipfile's error for a password or an unknown compression
        raise Refused(f"is truncated, damaged or not an archive ({error})") from error


def _zip_members(archive: Path) -> Members:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise _not_a_file(member.filename)
            with opened.open(member) as content:
                yield member.filename, member.file_size, None if member.is_dir() else content


def _tar_members(archive: Path) -> Members:
    with tarfile.open(archive) as opened:
        for member in opened:
            if not (member.isfile() or member.isdir()):
                raise _not_a_file(member.name)
            yield member.name, member.size, opened.extractfile(member)
        # tarfile stops quietly at a cut between members; reading on makes gzip check its length and CRC.
        if opened.fileobj:
            opened.fileobj.read(_BLOCK)


def _not_a_file(name: str) -> Refused:
    return Refused(f"holds a link or a device, {name!r}")
