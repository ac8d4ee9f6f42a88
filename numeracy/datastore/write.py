"""Turning encoded rows into a segment, and adding it to a datastore in one step."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from numeracy.datastore.manifest import (
    MANIFEST,
    Manifest,
    Recipe,
    Segment,
    describe_files,
    reframed_fingerprint,
)
from numeracy.errors import UserError
from numeracy.search import has_faiss, write_flat_index
from numeracy.system.locks import LOCK
from numeracy.system.row_log import RowLog
from numeracy.system.storage import ASIDE, fingerprint, remove, written_aside
from numeracy.text.examples import Example, Passage, text_hashes
from numeracy.text.notations import Notation

SEGMENT, BUILDING = "segment-", "building-"


@dataclass
class Addition:
    """A corpus on its way into a datastore. The caller holds the folder's lock."""

    folder: Path
    recipe: Recipe
    notation: Notation
    corpus: str
    examples: Sequence[Example]
    content: str
    precision: str
    replace: bool = False  # whether the folder's present segments go

    def log(self) -> RowLog:
        recipe = self.recipe
        name = fingerprint(recipe.weights, recipe.layer, recipe.windows, self.content, self.precision)[:16]
        widths = dict.fromkeys(recipe.windows, recipe.width)
        return RowLog(self.folder / f"{BUILDING}{name}", len(self.examples), widths)

    def commit_keys(self, keys: Mapping[str, np.ndarray]) -> None:
        with closing(self.log()) as log:
            log.append(np.arange(len(self.examples)), keys)
        self.commit()

    def commit(self) -> None:
        """Until the new manifest is in place, readers see the previous datastore whole."""
        name = f"{SEGMENT}{uuid.uuid4().hex[:8]}"
        passages = list(dict.fromkeys(example.text for example in self.examples))
        with written_aside(self.folder / name) as aside:
            aside.mkdir()
            paths = {window: aside / f"keys-{window}.npy" for window in self.recipe.windows}
            self.log().collect(paths)
            if has_faiss():
                window = self.recipe.windows[0]
                write_flat_index(np.load(paths[window], mmap_mode="r"), aside / f"index-{window}.faiss")
            self._write_tables(aside, passages)
            files = describe_files(aside)
        reframed = reframed_fingerprint(passages, self.notation)
        segment = Segment(
            name,
            self.corpus,
            self.content,
            reframed,
            len(self.examples),
            len(passages),
            self.precision,
            files,
        )
        keep = not self.replace and (self.folder / MANIFEST).exists()
        manifest = Manifest(self.recipe, [*(Manifest.load(self.folder).segments if keep else []), segment])
        manifest.save(self.folder)
        for path in self.folder.iterdir():
            if path.name.startswith((SEGMENT, BUILDING, ASIDE)) and path.name not in {
                s.folder for s in manifest.segments
            }:
                remove(path)

    def _write_tables(self, folder: Path, passages: list[str]) -> None:
        number = {text: index for index, text in enumerate(passages)}
        spans = np.array([example.span for example in self.examples], np.int64)
        numerals = {
            "numeral": pa.array([example.numeral for example in self.examples], pa.large_string()),
            "passage": np.array([number[example.text] for example in self.examples], np.int64),
            "start": spans[:, 0],
            "end": spans[:, 1],
        }
        texts = {
            "text": pa.array(passages, pa.large_string()),
            "plain": text_hashes(map(Passage, passages)),
            "wording": text_hashes(map(Passage, passages), ignore_numerals=True),
        }
        for name, columns in (("numerals", numerals), ("passages", texts)):
            table = pa.table(columns)
            with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as writer:
                writer.write_table(table)


def check_writable(folder: Path) -> None:
    """Refuse a folder that holds anything but a datastore, finished or not."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. A datastore needs a folder of its own.")
    for path in folder.iterdir() if folder.exists() else []:
        if path.name not in (MANIFEST, LOCK) and not path.name.startswith((SEGMENT, BUILDING, ASIDE)):
            raise UserError(f"{folder} holds other files, such as {path.name}. A datastore needs a folder of its own.")
