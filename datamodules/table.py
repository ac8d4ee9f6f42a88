"""The user's own labelled rows, for any task that chooses a class or an option."""

from pathlib import Path

from numeracy.datamodules.base import DataModule
from numeracy.datamodules.columns import read_pairs, read_quantities, read_questions
from numeracy.datamodules.files import locate
from numeracy.tasks import NUMERALS, OPTIONS, QNLI, QP, QQA, Task
from numeracy.text.examples import Example


class Table(DataModule):
    tasks = (QNLI.name, QQA.name, QP.name)

    @classmethod
    def serves(cls, task: Task) -> bool:
        return task.kind != NUMERALS

    def read(self) -> dict[str, list[Example]]:
        return {part: self._read(path) for part, path in locate(self.root(), ".*", expected="data file").items()}

    def _read(self, path: Path) -> list[Example]:
        if self.facts.masked:
            return read_quantities(path, self.columns, labelled=not self.facts.meanings)
        return (read_questions if self.facts.kind == OPTIONS else read_pairs)(path, self.facts, self.columns)
