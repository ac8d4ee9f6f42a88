"""Finding run folders and reading the finished ones."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numeracy.configs.keys import flatten
from numeracy.errors import UserError
from numeracy.runs import OWN, RunFolder
from numeracy.system.storage import ASIDE

CONTENT = "content of the "
OWN_FILES = ("table", "text")  # datasets that are known by their file
CLASS_SCORES = [
    pattern.format(f1) for f1 in ("f1_micro", "f1_macro") for pattern in ("{}", "{}_low", "{}_high", "majority/{}")
]


@dataclass(eq=False)
class Run:
    """A finished run."""

    folder: RunFolder
    config: dict[str, Any]  # by dotted key
    metrics: dict[str, float]
    task: str
    data: str
    model: str
    notation: str
    pretraining: str
    split: str
    seed: int
    trains: bool
    fine_tuned: bool
    test_hash: str  # of the split that was scored
    settings: dict[str, Any]  # all else that affects the results and is not at its default, but for the seed
    contents: dict[str, str]  # hashes of the data, tokens, weights and datastore

    @property
    def name(self) -> str:
        return str(self.folder.path)

    @property
    def test_set(self) -> tuple[str, str, str]:
        """Equal for runs whose scores can be compared."""
        return self.task, self.split, self.test_hash

    def has(self, score: str) -> bool:
        return f"{self.split}/{score}" in self.metrics

    def score(self, name: str) -> float:
        return self.metrics[f"{self.split}/{name}"]

    def count(self, subset: str = "") -> int:
        return int(self.metrics.get("/".join(filter(None, (self.split, subset, "count"))), 0))


def load_runs(paths: Iterable[Path]) -> tuple[list[Run], list[str]]:
    """The finished runs in or under `paths`, each once, and why the others are left out."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            fault = "is a file" if path.exists() else "does not exist"
            raise UserError(f"{path} {fault}. Name a run folder, or a folder above runs.")
        if not (found := list(_run_folders(path, set()))):
            raise UserError(f"There is no run in or under {path}. A run folder holds a run.json.")
        for folder in found:
            folders.setdefault(folder.resolve(), folder)
    runs, left_out = [], []
    for folder in folders.values():
        try:
            runs.append(_read(RunFolder(folder)))
        except UserError as error:
            left_out.append(f"Left out: {error}")
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            left_out.append(f"Left out: {folder} has a damaged run.json or metrics.json ({error!r}).")
    return runs, left_out


def _run_folders(path: Path, visited: set[Path]) -> Iterator[Path]:
    if path.resolve() in visited:
        return
    visited.add(path.resolve())
    try:
        children = {child.name: child for child in path.iterdir()}
    except OSError:
        yield path  # reading it fails too, so the report names it
        return
    is_run = "run.json" in children or {"config.yaml", "metrics.json"} <= set(children)
    if is_run:
        yield path
    for name, child in sorted(children.items()):
        if child.is_dir() and not name.startswith(ASIDE) and not (is_run and name in (*OWN, "wandb")):
            yield from _run_folders(child, visited)


def _read(folder: RunFolder) -> Run:
    record = folder.record()
    if not folder.finished:
        raise UserError(f"{folder.path} is unfinished. Repeat its command to finish it.")
    config, metrics, identity = flatten(record["config"]), folder.metrics(), record["identity"]
    task, split, data = config["task"], config["split"], config["data.name"]
    needed = ["count", *(["knn/top1_err0"] if task == "mnp" else CLASS_SCORES)]
    if missing := [name for name in needed if f"{split}/{name}" not in metrics]:
        raise UserError(f"{folder.metrics_file} is damaged: it lacks {split}/{missing[0]}.")
    if not all(map(math.isfinite, metrics.values())) or metrics[f"{split}/count"] < 1:
        raise UserError(f"{folder.metrics_file} is damaged: it holds impossible numbers.")
    return Run(
        folder,
        config,
        metrics,
        task=task,
        data=Path(config["data.path"]).name if data in OWN_FILES and config["data.path"] else data,
        model=config["model.label"],
        notation=config["notation"],
        pretraining=record["pretraining"],
        split=split,
        seed=int(config["seed"]),
        trains=record["trains"],
        fine_tuned=record["fine_tuned"],
        test_hash=record["data_hashes"][split],
        settings=_settings(record, config),
        contents={key.removeprefix(CONTENT): value for key, value in identity.items() if key.startswith(CONTENT)},
    )


def _settings(record: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    shown_elsewhere = ("command", "task", "split", "seed", "trainer.precision")
    settings = {
        key: value
        for key, value in record["identity"].items()
        if key not in shown_elsewhere and not key.startswith(CONTENT)
    }
    own = f"{config['task']}:{config['data.name']}"
    history = [*record["trained_on"], *([own] if record["trains"] else [])]
    usual = [own] if record["fine_tuned"] else []
    if history not in (usual, ["cnd:cnd", *usual]):
        settings["trained_on"] = history
    return settings | {"precision": record["precision"]}
