"""One file over HTTP, going on from where an earlier try stopped."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import requests

from numeracy.downloads.record import sha256_of
from numeracy.readers.opening import HEAD, impostor
from numeracy.system.storage import write_json
from numeracy.system.terminal import progress

TIMEOUT = 30  # seconds of silence
MAX_SIZE = 20 * 10**9
_TRIES = 4
_BLOCK = 1 << 16


class Unavailable(Exception):
    """Why a dataset could not be had. The cache adds where to put it by hand."""


class _Interrupted(Unavailable):
    """Worth another try at once."""


@dataclass(frozen=True)
class Remote:
    path: str  # within the dataset's folder
    url: str
    sha256: str = ""  # where the publisher states one
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


def download(remote: Remote, target: Path) -> None:
    """`target` appears only when whole and checked; until then the bytes are in a `.part` file beside it."""
    part = target.with_suffix(".part")
    for tries_left in reversed(range(_TRIES)):
        try:
            _receive(remote, part)
            break
        except _Interrupted:
            if not tries_left:
                raise
    if fault := _fault(remote, part):
        part.unlink()
        raise Unavailable(f"what {remote.url} sent is {fault}")
    part.replace(target)


def _fault(remote: Remote, part: Path) -> str:
    with part.open("rb") as file:
        head = file.read(HEAD)
    if remote.sha256 and not impostor(head) and sha256_of(part) != remote.sha256:
        return "not the file that was listed: its SHA-256 differs"
    return impostor(head).partition(". ")[0] if head else "empty"


def _receive(remote: Remote, part: Path) -> None:
    known = _known_version(part)
    start = part.stat().st_size if known else 0
    headers = {**remote.headers, "Accept-Encoding": "identity"}  # a range counts the bytes as sent
    if start:
        headers |= {"Range": f"bytes={start}-", "If-Range": known["validator"]}
    try:
        response = requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT)
    except requests.RequestException as error:
        raise Unavailable(f"{remote.url} cannot be reached ({type(error).__name__})") from error
    with response:
        if response.status_code == 200:
            start = 0
            part.unlink(missing_ok=True)  # before the new version is noted, or a kill would mix the two
            write_json(part.with_suffix(".version"), _version(response))
        elif not (start and response.status_code in (206, 416)):
            raise Unavailable(f"{remote.url} answered {response.status_code} {response.reason}")
        elif not _continues(response, start, known):
            part.unlink()
            raise _Interrupted(f"{remote.url} keeps changing")
        _append(remote, response, part, start)


def _append(remote: Remote, response: requests.Response, part: Path, size: int) -> None:
    length = _version(response)["size"]
    total = size + int(length) if length else None
    room = min(MAX_SIZE, size + shutil.disk_usage(part.parent).free)
    too_large = Unavailable(f"{remote.url} is larger than the {room / 1e6:,.0f} MB there is room for")
    if total and total > room:
        raise too_large
    with part.open("ab") as file, progress(f"Downloading {remote.path}", total, size) as advance:
        try:
            for block in response.iter_content(_BLOCK):
                size += file.write(block)
                advance(len(block), f"{size / 1e6:,.1f} MB")
                if size > room:
                    part.unlink()
                    raise too_large
        except requests.RequestException as error:
            raise _Interrupted(f"the connection to {remote.url} broke; run again to go on") from error
    if total is not None and size != total:
        raise _Interrupted(f"{remote.url} sent {size:,} bytes of {total:,}; run again to go on")


def _version(response: requests.Response) -> dict[str, str]:
    """What tells this version of a file from the next. Without both parts, a download cannot be resumed."""
    headers = response.headers
    tag, length = headers.get("ETag", ""), headers.get("Content-Length", "")
    return {
        "validator": tag if tag and not tag.startswith("W/") else headers.get("Last-Modified", ""),
        "size": length if length.isdecimal() and headers.get("Content-Encoding", "identity") == "identity" else "",
    }


def _known_version(part: Path) -> dict[str, str]:
    try:
        version = json.loads(part.with_suffix(".version").read_bytes())
    except (OSError, ValueError):
        return {}
    return version if part.exists() and version["validator"] and version["size"] else {}


def _continues(response: requests.Response, start: int, known: dict[str, str]) -> bool:
    """Some servers honour `Range` and ignore `If-Range`, so the answer is checked as well."""
    size = int(known["size"])
    return response.headers.get("Content-Range") == f"bytes {start}-{size - 1}/{size}" and _version(response) == {
        "validator": known["validator"],
        "size": str(size - start),
    }
