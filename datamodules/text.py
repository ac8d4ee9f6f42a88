"""The user's own passages: one a line, or one a row of any table."""

from pathlib import Path

from numeracy.datamodules.columns import GROUPING, TEXT
from numeracy.datamodules.corpus import Corpus
from numeracy.datamodules.files import locate, whole_rows
from numeracy.examples import Passage


class Text(Corpus):
    def passages(self) -> dict[str, list[Passage]]:
        return {part: self.read_file(path) for part, path in locate(self.root(), ".*", expected="data file").items()}

    def read_file(self, path: Path) -> list[Passage]:
        return [
            Passage(cells["text"].strip(), cells["group"].strip(), cells["date"])
            for _, cells in whole_rows(path, {"text": TEXT, **GROUPING}, self.columns)
        ]


class Demo(Text):
    """A small corpus of invented sentences, written for this project by a language model."""

    def root(self) -> Path:
        return self.path or Path(__file__).with_name("demo.txt")
