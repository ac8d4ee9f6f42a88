"""W&B: online if the user is logged in, otherwise offline. It never prompts, and never fails a run."""

import netrc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from pytorch_lightning.loggers import Logger

from numeracy.runs import RunFolder
from numeracy.system import distributed
from numeracy.system.storage import fingerprint
from numeracy.system.terminal import warn
from numeracy.workflows.job.prepare import CONTENT
from numeracy.workflows.job.stage import Stage
from numeracy.workflows.launch.receipts import SWEEP_AGENT
from numeracy.workflows.output.run_tables import predictions_table, tables_of

PREDICTIONS = 1000
PATIENCE = 30  # seconds to wait for the server


class Tracker(Logger):
    """A Lightning logger over one W&B run, or over nothing on the other ranks and after a failure."""

    name = "wandb"
    version = ""

    def __init__(self, run: Any = None, artifacts: bool = False) -> None:
        self.run, self.artifacts = run, artifacts

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            warn(f"W&B failed ({type(error).__name__}), so the run goes on without it. Its folder has all results.")
            self.close(failed=True)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The whole config went to W&B when the run began."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if self.run is not None:
            with self._harmless():
                self.run.log({**metrics, "trainer/global_step": step})

    def log_results(self, folder: RunFolder, metrics: Mapping[str, float]) -> None:
        if self.run is None:
            return
        import wandb

        tables = tables_of(folder, metrics)
        with self._harmless():
            logged: dict[str, Any] = {
                f"tables/{table.name}": wandb.Table(
                    columns=[name or "what" for name in table.header],
                    data=[[None if cell == "" else cell for cell in row] for row in table.rows],
                )
                for table in (*tables, predictions_table(folder.predictions(), PREDICTIONS))
            }
            if (plot := folder.path / "trace.png").exists():
                logged["trace/plot"] = wandb.Image(str(plot))
            self.run.log({**metrics, **logged})
            for kind, path in (("model", folder.model), ("datastore", folder.datastore)):
                if self.artifacts and path.is_dir():
                    artifact = wandb.Artifact(artifact_name(kind, folder), kind, metadata=folder.record()["identity"])
                    artifact.add_dir(str(path))
                    self.run.log_artifact(artifact)

    def close(self, failed: bool) -> None:
        run, self.run = self.run, None
        if run is not None:
            with suppress(Exception):
                run.finish(exit_code=int(failed))


def artifact_name(kind: str, folder: RunFolder) -> str:
    return f"{kind}-{folder.record()['wandb_id']}"


def is_logged_in() -> bool:
    """Looks where `wandb login` leaves its key, without asking a server."""
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    with suppress(OSError, netrc.NetrcParseError):
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    return False


def mode_of(setting: str) -> str:
    mode = os.environ.get("WANDB_MODE", "online") if setting == "auto" else setting
    if mode in ("online", "shared") and not is_logged_in():
        if setting == "online":
            warn("wandb.mode=online, but you are not logged in, so W&B stays offline. Run `wandb login`.")
        return "offline"
    return mode


@contextmanager
def tracking(stage: Stage) -> Iterator[Tracker]:
    # W&B's sweep agent gives all runs of its process one id, so there only the pooled run of the folds is logged.
    silent = distributed.rank() > 0 or (stage.fold_of and SWEEP_AGENT in os.environ)
    mode = "disabled" if silent else mode_of(stage.job.config.wandb.mode)
    tracker = Tracker(artifacts=stage.job.config.wandb.artifacts)
    if mode != "disabled":
        with tracker._harmless():
            try:
                tracker.run = _start(stage, mode)
            except Exception:
                if mode == "offline":
                    raise
                warn("W&B's server does not answer, so this run is logged offline. Upload it with `wandb sync`.")
                import wandb

                wandb.teardown()
                tracker.run = _start(stage, "offline")
    try:
        yield tracker
    except BaseException:
        tracker.close(failed=True)
        raise
    tracker.close(failed=False)


def _start(stage: Stage, mode: Any) -> Any:
    import wandb

    config, record, whole = stage.job.config, stage.record, stage.fold_of or stage
    fold = int(stage.folder.path.name) if stage.fold_of else None
    facets = {
        "task": config.task,
        "data": config.data.name,
        "model": config.model.label,
        "notation": config.notation,
        "pretraining": record["pretraining"],
        "seed": config.seed,
        "fold": fold,
    }
    # Runs share a variant if they differ only in their seed, so that W&B averages nothing else.
    variant = fingerprint({key: value for key, value in whole.record["identity"].items() if key != "seed"})[:8]
    tags = [f"{name}:{value}"[:64] for name, value in facets.items() if value is not None]
    # Under W&B's sweep agent the run takes the agent's id, or the sweep would not see its scores.
    swept = SWEEP_AGENT in os.environ
    run = wandb.init(
        mode=mode,
        dir=stage.folder.path,
        id=None if swept else record["wandb_id"],
        resume=None if swept or mode == "offline" else "allow",
        project=config.wandb.project or os.environ.get("WANDB_PROJECT", "numeracy"),
        entity=config.wandb.entity,
        name=whole.folder.path.name + ("" if fold is None else f"-fold{fold}"),
        group=config.wandb.group or re.sub(r"-seed\d+$", "", record["name"])[:128],
        job_type="fold" if stage.fold_of else "train" if stage.job.trains else "evaluate",
        tags=[*tags, *config.wandb.tags],
        config=record["config"]
        | {
            "facets": facets | {"variant": variant},
            "precision": record["precision"],
            "lineage": _lineage(record),
        },
        settings=wandb.Settings(silent=True, console="off", init_timeout=PATIENCE, finish_timeout=4 * PATIENCE),
    )
    run.define_metric("*", step_metric="trainer/global_step", step_sync=False)
    parent = config.run or config.init_from
    if config.wandb.artifacts and parent and mode == "online":
        with suppress(Exception):  # the earlier run may have logged none
            run.use_artifact(f"{artifact_name('model', RunFolder(parent))}:latest")
    return run


def _lineage(record: Mapping[str, Any]) -> dict[str, Any]:
    return {"trained_on": record["trained_on"], "weights": record["identity"][f"{CONTENT}model's weights"]}
