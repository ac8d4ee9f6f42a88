"""Which W&B run a run folder logs to, and how it is labelled there."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from numeracy.configs.tracking import WandbConfig
from numeracy.runs import RunFolder
from numeracy.system.storage import fingerprint, read_versioned, write_json
from numeracy.workflows.output.wandb_client import CONFLICTS, PATIENCE, Client, fitting_tags, status_of

FORMAT = 1
STEP = "trainer/global_step"
# Job types whose scores another run has too, or has replaced. The dashboard leaves them out.
UNCOUNTED = FOLD, REPEAT, OVERWRITTEN = "fold", "repeat", "overwritten"


class Logbook:
    """A file for each W&B run of a folder. It outlasts `overwrite=true`, so it tells what that has discarded."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.record = folder, folder.record()
        # An evaluation is discarded with the run that it lies in, so that run keeps its entries.
        outer = RunFolder(folder.path.parent.parent)
        top = outer if folder.path.parent.name == "evaluations" and outer.record_file.is_file() else folder
        self.path = top.path / "wandb" / "logged"
        self.of = {part.path.relative_to(top.path).as_posix(): part.record()["wandb_id"] for part in (top, folder)}

    def entries(self) -> dict[str, dict[str, Any]]:
        started = datetime.fromisoformat(self.record["started"]).timestamp()
        # Runs from before there was a logbook are known only by W&B's own files.
        unlisted = {
            file.stem.removeprefix("run-"): {"of": self.of if file.stat().st_mtime >= started else {".": ""}}
            for file in self.folder.path.glob("wandb/*/run-*.wandb")
        }
        return unlisted | {file.stem: read_versioned(file, FORMAT) for file in self.path.glob("[!.]*.json")}

    def write(self, run_id: str, **entry: Any) -> None:
        write_json(self.path / f"{run_id}.json", {"format": FORMAT, "of": self.of, **entry})

    def own_id(self) -> str:
        """The same on every resume, until W&B refuses it."""
        closed = {run_id for run_id, entry in self.entries().items() if entry.get("closed")}
        return next(run_id for n in count() if (run_id := f"{self.record['wandb_id']}{n or ''}") not in closed)

    def discarded(self) -> dict[str, dict[str, Any]]:
        return {
            run_id: entry
            for run_id, entry in self.entries().items()
            if not entry.get("closed") and any(self.of.get(path, old) != old for path, old in entry["of"].items())
        }


@dataclass
class Target:
    """A run folder as W&B is to see it. `whole` is the folder itself, or the run of which it is a fold."""

    client: Client
    settings: WandbConfig
    folder: RunFolder
    whole: RunFolder

    def __post_init__(self) -> None:
        import wandb
        from wandb.sdk import wandb_setup

        self.logbook, theirs = Logbook(self.folder), self.client.settings
        self.beside_another = bool(wandb.run or wandb_setup.singleton().most_recent_active_run)
        # A sweep sees only the run with its agent's id. If the user's code has begun that one, it is theirs.
        self.swept = bool(theirs.sweep_id and theirs.run_id) and not self.beside_another
        self.id = theirs.run_id if self.swept else self.logbook.own_id()
        project = (None if self.swept else self.settings.project) or theirs.project or "numeracy"
        self.project = re.sub(r"[/\\#?%:]", "-", project)[:128]  # wandb would refuse the run
        self.entity = self.settings.entity or theirs.entity
        self.root = Path(self.client.unless_set(root_dir=self.folder.path)["root_dir"]).expanduser().absolute()

    def start(self) -> Any:
        labels = self._labels()
        self.logbook.write(self.id, project=self.project, entity=self.entity, tags=labels["tags"])
        run = self._init(self.id, project=self.project, entity=self.entity, **labels)
        run.define_metric("*", step_metric=STEP, step_sync=False)
        self.offline, self.files = run.offline, run.settings.wandb_dir
        return run

    def mark_discarded(self) -> None:
        """Resume each run that `overwrite=true` has discarded, only to label it. That works offline too."""
        for run_id, entry in self.logbook.discarded().items():
            place = {"project": entry.get("project", self.project), "entity": entry.get("entity", self.entity)}
            tags = [*entry.get("tags", []), OVERWRITTEN]
            self._init(run_id, aside=True, job_type=OVERWRITTEN, tags=tags, **place).finish()
            self.logbook.write(run_id, **entry, closed=True)

    def awaits_sync(self, run_id: str) -> bool:
        """W&B takes the part that arrives last for the latest, so no part may overtake an offline one."""
        files = self.root.glob(f"*wandb/offline-run-*/run-{run_id}.wandb")
        return any(not file.with_suffix(".wandb.synced").exists() for file in files)

    def sync_command(self, online: bool) -> str:
        """`wandb sync` alone looks only in ./wandb, and passes over the parts that began online."""
        files, folder = shlex.quote(self.files), self.folder.path.absolute()
        if online:  # all parts again, so that the last is last
            return f"wandb sync --include-online --include-synced {files}/*/run-{self.id}.wandb"
        folds = any(folder.glob("folds/*/wandb/offline-run-*"))
        return f"wandb sync {files}" + (f" {shlex.quote(str(folder))}/folds/*/wandb" if folds else "")

    def _labels(self) -> dict[str, Any]:
        record, whole = self.logbook.record, self.whole.record()
        config, fold = record["config"], None if self.whole is self.folder else int(self.folder.path.name)
        facets = {
            "task": config["task"],
            "data": config["data"]["name"],
            "model": config["model"]["label"],
            "notation": config["notation"],
            "pretraining": record["pretraining"],
            "seed": config["seed"],
            "fold": fold,
        }
        # Runs share a variant if they differ only in their seed, so that W&B averages nothing else.
        variant = fingerprint({key: value for key, value in whole["identity"].items() if key != "seed"})[:8]
        labels = self.client.unless_set(
            run_name=self.whole.path.absolute().name,
            run_group=re.sub(r"-seed\d+$", "", record["name"]),
            run_job_type="train" if record["trains"] else "evaluate",
            run_tags=(),
        )
        tags = [f"{name}:{value}" for name, value in facets.items() if value is not None]
        weights = record["identity"].get("content of the model's weights")
        return {
            "name": labels["run_name"] + ("" if fold is None else f"-fold{fold}"),
            "group": (self.settings.group or labels["run_group"])[:128],
            "job_type": FOLD if fold is not None else REPEAT if self._repeats() else labels["run_job_type"],
            "tags": fitting_tags([*tags, *self.settings.tags, *labels["run_tags"]]),
            "config": config
            | {
                "facets": facets | {"variant": variant},
                "precision": record["precision"],
                "lineage": {"trained_on": record["trained_on"], "weights": weights},
            },
        }

    def _repeats(self) -> bool:
        return self.folder.finished and any(
            run_id != self.id and entry["of"] == self.logbook.of and entry.get("project", self.project) == self.project
            for run_id, entry in self.logbook.entries().items()
            if not entry.get("closed")
        )

    def _init(self, run_id: str, aside: bool = False, **labels: Any) -> Any:
        import wandb
        from wandb.sdk import wandb_setup

        options = self.client.unless_set(silent=True, console="off", init_timeout=PATIENCE, finish_timeout=2 * PATIENCE)
        mode: Any = "offline" if self.awaits_sync(run_id) else self.client.mode
        try:
            with _outside_sweep(self.client.settings, aside or not self.swept):
                return wandb.init(
                    id=run_id,
                    resume="allow",  # offline too, where it makes `wandb sync` append
                    mode=mode,
                    dir=self.root,
                    reinit="create_new" if aside or self.beside_another else "default",
                    settings=wandb.Settings(**options, finish_timeout_raises=True),
                    **labels,
                )
        except wandb.errors.Error as error:
            if status_of(error) in CONFLICTS:
                self.logbook.write(run_id, closed=True)
            with suppress(Exception):  # or the id stays in use, and cannot be tried again
                wandb_setup.singleton().assert_service().inform_finish(run_id)
            raise


@contextmanager
def _outside_sweep(settings: Any, active: bool) -> Iterator[None]:
    """Within a sweep, wandb ignores the id that it is given."""
    before = settings.sweep_id, settings.sweep_param_path
    if active:
        settings.sweep_id = settings.sweep_param_path = None
    try:
        yield
    finally:
        settings.sweep_id, settings.sweep_param_path = before
