"""The W&B workspace that compares runs, over the keys that `tracking` and the callbacks log."""

import os
from typing import Any

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

from numeracy.errors import UserError
from numeracy.metrics.values import TOLERANCES

NAME = "numeracy"
STEP = "trainer/global_step"
FACETS = ("task", "data", "model", "pretraining", "notation", "variant")
MOST_GROUPS = 100
PATIENCE = 20  # seconds to wait for the server
CAVEAT = (
    "Each bar or line is the mean of the visible runs that differ only in their seed, and shows their "
    "range. `numeracy report` gives intervals and paired tests."
)
WITHOUT_SERVER = "out=FILE.json writes the definition without a server."


def workspace(project: str, entity: str) -> views.Workspace:
    # A panel can group by one key only, so the panels take the run set's grouping.
    grouping: list[Any] = [*(views.Config(f"facets.{name}") for name in FACETS), views.Metric("JobType")]
    return views.Workspace(
        entity=entity,
        project=project,
        name=NAME,
        sections=[views.Section(name=name, panels=content, is_open=True) for name, content in _sections().items()],
        settings=views.WorkspaceSettings(x_axis=STEP, max_runs=MOST_GROUPS),
        # The folds of a cross-validation would count again beside the run that pools them.
        runset_settings=views.RunsetSettings(filters="Metric('JobType') != 'fold'", groupby=grouping),
        auto_generate_panels=False,
    )


def _sections() -> dict[str, list[Any]]:
    return {
        "How to read this": [panels.MarkdownPanel(markdown=CAVEAT)],
        "Notation by model": [
            _bars("CND-T1, micro-F1", "test/t1/f1_micro"),
            _bars("CND-T2, micro-F1", "test/t2/f1_micro"),
            _bars("Drop from T1 to T2", "test/drop"),
        ],
        "Innumeracy trace": [
            _line("Drop from T1 to T2", "trace/drop"),
            _line("CND-T1", "trace/t1"),
            _line("CND-T2", "trace/t2"),
        ],
        "Quantitative 101": [
            _bars("Macro-F1: the score of comment and headline", "test/f1_macro", "test/majority/f1_macro"),
            _bars("Micro-F1: the score of QNLI and QQA", "test/f1_micro", "test/majority/f1_micro"),
        ],
        "kNN against LM by tolerance": [
            _bars(
                f"Top-{top}, {f'within {error}%' if error else 'exact'}",
                *(f"test/{system}/top{top}_err{error}" for system in ("knn", "lm", "knnlm", "frequent")),
            )
            for top in (1, 10)
            for error in TOLERANCES
        ],
        "Training": [_line("Loss", "train/loss"), _line("Examples a second", "train/examples_per_second")],
    }


def _bars(title: str, *metrics: str) -> panels.BarPlot:
    return panels.BarPlot(
        title=title,
        metrics=list(metrics),
        groupby_aggfunc="mean",
        groupby_rangefunc="minmax",
        max_runs_to_show=MOST_GROUPS,
        max_bars_to_show=MOST_GROUPS,
    )


def _line(title: str, metric: str) -> panels.LinePlot:
    return panels.LinePlot(
        title=title,
        x=STEP,
        y=[metric],
        groupby_aggfunc="mean",
        groupby_rangefunc="minmax",
        max_runs_to_show=MOST_GROUPS,
    )


def definition(project: str, entity: str) -> dict[str, Any]:
    """The `spec` is what saving sends. The library has no public way to get it."""
    spec = workspace(project, entity)._to_model().spec.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"entity": entity or None, "project": project, "name": NAME, "spec": spec}


def save(project: str, entity: str) -> str:
    """Returns the new view's address."""
    from numeracy.workflows.output.tracking import is_logged_in  # slow, as it imports Lightning

    if not is_logged_in():  # W&B would prompt
        raise UserError(f"You are not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY. {WITHOUT_SERVER}")
    if (mode := os.environ.get("WANDB_MODE")) in ("offline", "dryrun", "disabled"):
        raise UserError(f"WANDB_MODE={mode} keeps W&B off the network. Unset it. {WITHOUT_SERVER}")
    try:
        own = wandb.Api(timeout=PATIENCE).default_entity
        return workspace(project, entity or os.environ.get("WANDB_ENTITY") or own or "").save().url
    except Exception as error:  # the type alone is shown: a message may quote the key
        raise UserError(
            f"W&B did not save the workspace ({type(error).__name__}). Check the network, WANDB_BASE_URL, "
            f"your login, and that the project {project} exists under that entity. {WITHOUT_SERVER}"
        ) from error
