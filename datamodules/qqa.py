"""QQA: Task 3 of NumGLUE (Mishra et al., 2022), in Quantitative 101's layout or NumGLUE's own."""

from functools import cached_property
from pathlib import Path

from numeracy.datamodules.base import DataModule
from numeracy.datamodules.columns import OPTIONS, QUESTIONS, question
from numeracy.datamodules.files import locate, whole_rows
from numeracy.datamodules.quantitative101 import hub_source
from numeracy.text.examples import Example


class Qqa(DataModule):
    tasks = ("qqa",)
    files = r"QQA_(train|dev|test)\.json"
    source = hub_source("qqa", "ODC-By", "*QQA*")

    def read(self) -> dict[str, list[Example]]:
        patterns = (self.files, r"NumGLUE_(train|dev|test)\.jsonl?", r"type_?3\.jsonl?")
        found = locate(self.root(), *patterns, expected="QQA_train.json, QQA_dev.json and QQA_test.json")
        return {part: self._read(path) for part, path in found.items()}

    def _read(self, path: Path) -> list[Example]:
        rows = whole_rows(path, QUESTIONS, self.columns, kind="Type_3")
        return [question(path, row) for row in rows]

    @cached_property
    def labels(self) -> list[str]:
        return OPTIONS
