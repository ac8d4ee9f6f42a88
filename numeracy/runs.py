"""A run folder. `docs/formats.md` describes it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from numeracy.errors import UserError
from numeracy.system.locks import LOCK
from numeracy.system.storage import ASIDE, read_json, read_versioned, remove, write_json, write_text
from numeracy.tasks import Task, get_task

FORMAT = 1
# What `overwrite=true` discards. The scores go first, so that a kill on the way leaves nothing that looks whole.
OWN = (
    "metrics.json", "predictions.jsonl", "details.json", "trace.jsonl", "trace.png", "model", "checkpoints",
    "datastore", "cache", "folds", "evaluations", "calibration", "config.yaml", "run.json",
)  # fmt: skip


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.model, self.checkpoints = self.path / "model", self.path / "checkpoints"
        self.datastore, self.cache = self.path / "datastore", self.path / "cache"
        self.record_file, self.metrics_file = self.path / "run.json", self.path / "metrics.json"
        self.predictions_file, self.details_file = self.path / "predictions.jsonl", self.path / "details.json"

    @classmethod
    def trained(cls, path: str | Path) -> "RunFolder":
        """A run that has a model to start from or to score."""
        folder = cls(path)
        if not folder.record_file.is_file():
            raise UserError(f"{path} is not a run folder: it has no run.json. Name a folder that train wrote.")
        record = folder.record()
        if not folder.model.is_dir():
            scored = record["config"].get("run")
            fix = f"It scores {scored} again: name that run." if scored else "Repeat its command to finish it."
            raise UserError(f"{path} has no trained model. {fix}")
        return folder

    @property
    def finished(self) -> bool:
        return self.metrics_file.is_file()

    @property
    def calibration(self) -> Path:
        """It lies with the model, unless this run scores another's."""
        return (self.model if self.model.is_dir() else self.path) / "calibration"

    def fold(self, index: int) -> "RunFolder":
        return RunFolder(self.path / "folds" / str(index))

    def record(self) -> dict[str, Any]:
        return read_versioned(self.record_file, FORMAT)

    def config(self) -> dict[str, Any]:
        return self.record()["config"]

    def task(self) -> Task:
        config = self.config()
        return get_task(config["task"], config.get("facts"))

    def metrics(self) -> dict[str, float]:
        return read_json(self.metrics_file)

    def scored_split(self) -> str:
        """Test data that is missing or has no labels leaves a run with validation scores only."""
        return "test" if "test/count" in self.metrics() else "val"

    def details(self) -> dict[str, Any]:
        return read_json(self.details_file)

    def predictions(self) -> Iterator[dict[str, Any]]:
        try:
            with self.predictions_file.open(encoding="utf-8") as lines:
                yield from map(json.loads, lines)
        except (OSError, ValueError) as error:
            raise UserError(f"{self.predictions_file} is missing or damaged: {error}") from error

    def check(self, identity: Mapping[str, Any], overwrite: bool) -> None:
        """Refuse a folder that holds something else: other files, or a run with another identity."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Give run_dir a folder.")
        if not self.record_file.exists():
            for path in self.path.iterdir() if self.path.exists() else []:
                if path.name not in (LOCK, "wandb") and not path.name.startswith(ASIDE):
                    raise UserError(
                        f"{self.path} is not a run folder, and holds {path.name}. Give run_dir a new folder."
                    )
        elif not overwrite and (changes := differences(self.record()["identity"], identity)):
            listed = "".join(f"\n  {change}" for change in changes)
            raise UserError(
                f"{self.path} holds another run. What differs:{listed}\n"
                "Give run_dir a new folder, or pass overwrite=true to discard that run."
            )

    def start(self, record: Mapping[str, Any], overwrite: bool) -> dict[str, Any]:
        """Begin the run, or go on with it, and return the record that it began with. Hold the lock."""
        self.check(record["identity"], overwrite)
        for name in OWN if overwrite else ():
            remove(self.path / name)
        for leftover in [*self.path.glob(f"{ASIDE}*"), *self.checkpoints.glob(f"{ASIDE}*")]:
            remove(leftover)
        if not self.record_file.exists():
            write_json(self.record_file, {"format": FORMAT, **record})
        stored = self.record()
        if not (self.path / "config.yaml").exists():
            write_text(
                self.path / "config.yaml",
                yaml.safe_dump(stored["config"], sort_keys=False, allow_unicode=True),
            )
        return stored


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Identities list only what is not at its default, so a release that adds a setting changes none."""
    changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    return [
        f"the {key.removeprefix('content of the ')}"
        if key.startswith("content of")
        else f"{key}: {before.get(key, 'the default')} then, {now.get(key, 'the default')} now"
        for key in changed
    ]
