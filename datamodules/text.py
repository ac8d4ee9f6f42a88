"""The user's own passages: one a line, or one a row of any table."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from numeracy.datamodules.cache import CachedCorpus
from numeracy.datamodules.columns import GROUPING, TEXT
from numeracy.datamodules.files import locate, whole_rows
from numeracy.readers import Row
from numeracy.text.examples import Passage


class Text(CachedCorpus):
    def paths(self) -> dict[str, Path]:
        return locate(self.root(), ".*", expected="data file")

    def passages(self) -> dict[str, list[Passage]]:
        return {part: self.read_file(path) for part, path in self.paths().items()}

    def read_file(self, path: Path) -> list[Passage]:
        return [Passage(cells["text"].strip(), cells["group"].strip(), cells["date"]) for _, cells in self._rows(path)]

    def place_of(self, part: str, index: int) -> str:
        path = self.paths()[part]
        row = next(islice(self._rows(path), index, None), None)
        return f"{path}, {row.place}" if row else super().place_of(part, index)

    def _rows(self, path: Path) -> Iterator[Row]:
        """An empty cell is a passage without a numeral: left out, and counted."""
        return whole_rows(path, {"text": TEXT, **GROUPING}, self.columns, may_be_empty=True)


class Demo(Text):
    """A small corpus of invented sentences, written for this project by a language model."""

    built_in = True

    def root(self) -> Path:
        return self.path or Path(__file__).with_name("demo.txt")
