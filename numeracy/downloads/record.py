"""The SHA-256 of each downloaded file, kept in the dataset's folder."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numeracy.errors import UserError
from numeracy.system.storage import read_versioned, write_json

NAME = ".download.json"
FORMAT = 1


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Record:
    folder: Path
    origins: list[str] = field(default_factory=list)  # what has been downloaded whole
    files: dict[str, dict[str, Any]] = field(default_factory=dict)  # by path within the folder

    @classmethod
    def load(cls, folder: Path) -> "Record":
        if not (folder / NAME).exists():
            return cls(folder)
        try:
            content = read_versioned(folder / NAME, FORMAT)
            files = {name: {"stamp": None, **entry} for name, entry in content["files"].items()}
            if not all(isinstance(entry["sha256"], str) for entry in files.values()):
                raise TypeError
            return cls(folder, list(content["origins"]), files)
        except (UserError, KeyError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, UserError) else f"{folder / NAME} is damaged."
            raise UserError(f"{cause}\nDelete {folder} to download the data again.") from error

    def save(self) -> None:
        write_json(self.folder / NAME, {"format": FORMAT, "origins": self.origins, "files": self.files})

    def is_untouched(self, name: str) -> bool:
        """Whether the file's size and times are as when it was last hashed."""
        return self.files[name]["stamp"] == self._stamp(name)

    def mark_checked(self, name: str) -> None:
        self.files[name]["stamp"] = self._stamp(name)

    def _stamp(self, name: str) -> list[int]:
        status = (self.folder / name).stat()
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
