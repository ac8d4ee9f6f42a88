"""The user's own labelled rows, for QNLI, QQA or QP."""

from pathlib import Path

from numeracy.datamodules.base import DataModule
from numeracy.datamodules.columns import QUESTIONS, question, read_pairs, read_quantities
from numeracy.datamodules.files import locate, whole_rows
from numeracy.text.examples import Example


class Table(DataModule):
    tasks = ("qnli", "qqa", "qp")

    def read(self) -> dict[str, list[Example]]:
        return {part: self._read(path) for part, path in locate(self.root(), ".*", expected="data file").items()}

    def _read(self, path: Path) -> list[Example]:
        if self.task == "qqa":
            return [question(path, row) for row in whole_rows(path, QUESTIONS, self.columns)]
        return (read_pairs if self.task == "qnli" else read_quantities)(path, self.columns)
