"""The public `Predictor`. docs/predicting.md describes what it returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numeracy.encoder.description import WRITES
from numeracy.errors import UserError
from numeracy.knnlm.calibration import COVERAGE, FALSE_ALARMS
from numeracy.predicting.classes import Classes, Options
from numeracy.predicting.documents import CHUNK, Suspects, masked_in
from numeracy.predicting.inputs import example_of
from numeracy.predicting.model import SavedModel
from numeracy.predicting.numerals import Numerals
from numeracy.predicting.written import Replies
from numeracy.runs import RunFolder
from numeracy.system.hardware import device_named
from numeracy.tasks import CLASSES, NUMERALS, OPTIONS, WRITTEN
from numeracy.text.styles import Style

ANSWERS: dict[str, Any] = {CLASSES: Classes, OPTIONS: Options, NUMERALS: Numerals, WRITTEN: Replies}  # by kind


@dataclass
class Checked:
    """What `Predictor.check` found."""

    findings: list[dict[str, Any]]  # most suspicious first
    numerals: int  # how many were checked
    false_alarms: float  # the share of correct numerals that the threshold flags, on text like the run's own


class Predictor:
    """A finished run of any task. `style` replaces the way in which the run's own data wrote numerals."""

    def __init__(
        self, run: str | Path, *, style: Style | None = None, device: str = "auto", trust_remote_code: bool = False
    ) -> None:
        self._model = SavedModel(RunFolder(run), device_named(device), trust_remote_code)
        self.task, self.style = self._model.task.name, style or self._model.style
        kind = WRITTEN if self._model.description.answers == WRITES else self._model.task.kind
        self._answers: Classes | Numerals | Replies = ANSWERS[kind](self._model)

    def predict(self, *texts: str, coverage: float = COVERAGE) -> dict[str, Any]:
        """Answer one text; for QNLI a premise and a hypothesis; for QQA a question and its options."""
        return next(self.predict_all([texts], coverage=coverage))

    def predict_all(
        self, inputs: Iterable[str | Sequence[str]], *, coverage: float = COVERAGE
    ) -> Iterator[dict[str, Any]]:
        """Do `predict` in batches. All inputs are checked before the first is answered."""
        _check_share("coverage", coverage)
        examples = [example_of(self._model.task, parts, self.style) for parts in inputs]
        self._answers.require_room(examples)
        chunks = (examples[start : start + CHUNK] for start in range(0, len(examples), CHUNK))
        return (answer for chunk in chunks for answer in self._answers.predict(chunk, coverage))

    def check(self, document: str, *, false_alarms: float = FALSE_ALARMS, unit: str = "line") -> Checked:
        """Mask each numeral in turn, and list those that look wrong. Its context is its `line` or `paragraph`."""
        suspects, masked = self.suspects(false_alarms), masked_in(document, self.style, unit)
        ranked = sorted(suspects(masked), key=lambda pair: -pair[1]["suspicion"])
        findings = [{"line": at.line, "column": at.column, "numeral": at.written} | found for at, found in ranked]
        return Checked(findings, len(masked), suspects.false_alarms)

    def suspects(self, false_alarms: float) -> Suspects:
        """Return what judges written numerals, for `check` and for `Checker`."""
        _check_share("false_alarms", false_alarms)
        return Suspects(self._answers.checker(), self.style, false_alarms)


def _check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise UserError(f"{name}={value} must be a share between 0 and 1, such as 0.05 for 5%.")
