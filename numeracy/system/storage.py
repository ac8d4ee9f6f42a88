"""Writing so that a kill leaves the old result or the new one, and fingerprinting by content."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import xxhash

from numeracy.errors import UserError
from numeracy.system.terminal import progress

ASIDE = ".partial-"


def cache_dir() -> Path:
    """Where downloads and token caches go: `NUMERACY_CACHE`, or the platform's cache folder."""
    return Path(os.environ.get("NUMERACY_CACHE") or platformdirs.user_cache_dir("numeracy"))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under. It becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f"{ASIDE}{uuid.uuid4().hex[:8]}-{path.name}")
    umask = os.umask(0o022)
    os.umask(umask)
    try:
        yield aside
        for file in aside.rglob("*") if aside.is_dir() else [aside]:
            if file.is_file():
                with suppress(OSError):  # some file systems keep no modes
                    file.chmod(0o666 & ~umask)  # safetensors writes for the owner alone
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        if aside.is_dir():
            remove(path)
        aside.replace(path)
    finally:
        remove(aside)


def write_text(path: Path, text: str) -> None:
    with written_aside(path) as aside:
        aside.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with written_aside(path) as aside, aside.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_json(path: Path) -> Any:
    """Read a JSON file that numeracy wrote."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """Read the JSON object that describes a stored format, refusing one from a later release."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise UserError(f"{path} has no format number, so numeracy did not write it.")
    if content["format"] > version:
        raise UserError(
            f"{path} has format {content['format']}, and this release reads up to {version}. "
            "Upgrade numeracy to open it."
        )
    return content


def fingerprint(*parts: Any) -> str:
    """A hash of JSON values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


def fingerprint_texts(texts: Iterable[str]) -> str:
    digest = xxhash.xxh3_128()
    for text in texts:
        digest.update(text.encode(errors="surrogatepass") + b"\xff")  # 0xFF never occurs in UTF-8
    return digest.hexdigest()


def fingerprint_file(path: Path) -> str:
    digest = xxhash.xxh3_128()
    size = path.stat().st_size
    with path.open("rb") as file, progress(f"Hashing {path.name}", size, shown=size > 1 << 30) as advance:
        while block := file.read(1 << 22):
            digest.update(block)
            advance(len(block))
    return digest.hexdigest()
