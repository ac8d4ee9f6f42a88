"""What W&B gets of a run's results: a few scores, and the rest in tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from numeracy.errors import did_you_mean
from numeracy.runs import RunFolder
from numeracy.system.terminal import warn
from numeracy.workflows.output.key_scores import key_scores
from numeracy.workflows.output.run_tables import predictions_table, tables_of
from numeracy.workflows.output.wandb_client import PATIENCE

PREDICTIONS = 1000


def log_scores(run: Any, folder: RunFolder, metrics: Mapping[str, float], also: Sequence[str]) -> None:
    curves = set(run.summary.keys())
    also = [*also, *(_sweeps_metric(run, {*metrics, *curves}) if run.sweep_id else [])]
    scores = key_scores(folder.task(), "test" if "test/count" in metrics else "val", metrics, also)
    for key in curves.intersection(metrics).difference(scores):
        del run.summary[key]  # it is the last epoch's, and would pass for that of the chosen weights
    run.log(scores)


def _sweeps_metric(run: Any, known: set[str]) -> list[str]:
    """A sweep reads its metric from the summary. Where it cannot be asked which, all of `val/` go there."""
    import wandb

    if not run.offline:
        with suppress(Exception):
            sweep = wandb.Api(timeout=PATIENCE).sweep(f"{run.entity}/{run.project}/{run.sweep_id}").config
            names = [sweep["metric"]["name"]] if "metric" in sweep else []
            for name in set(names) - known:
                warn(f"The sweep's metric, {name}, is not a score of this run.{did_you_mean(name, known)}")
            return names
    return ["val/*"]


def media_of(folder: RunFolder, metrics: Mapping[str, float]) -> dict[str, Any]:
    import wandb

    media: dict[str, Any] = {
        f"tables/{table.name}": wandb.Table(
            columns=[name or "what" for name in table.header],
            data=[[None if cell == "" else cell for cell in row] for row in table.rows],
        )
        for table in (*tables_of(folder, metrics), predictions_table(folder.predictions(), PREDICTIONS))
        if table.rows
    }
    media["tables/metrics"] = wandb.Table(columns=["metric", "value"], data=[*map(list, metrics.items())])
    if (plot := folder.path / "trace.png").exists():
        media["trace/plot"] = wandb.Image(str(plot))
    return media


def artifacts_of(folder: RunFolder) -> list[Any]:
    import wandb

    artifacts = []
    for kind, path in (("model", folder.model), ("datastore", folder.datastore)):
        if path.is_dir():
            artifacts.append(wandb.Artifact(_artifact_name(kind, folder), kind, metadata=folder.record()["identity"]))
            artifacts[-1].add_dir(str(path))
    return artifacts


def link_parent(run: Any, folder: RunFolder) -> None:
    config = folder.config()
    if parent := config["run"] or config["init_from"]:
        with suppress(Exception):  # the earlier run may have logged none
            run.use_artifact(f"{_artifact_name('model', RunFolder(parent))}:latest")


def _artifact_name(kind: str, folder: RunFolder) -> str:
    return f"{kind}-{folder.record()['wandb_id']}"
