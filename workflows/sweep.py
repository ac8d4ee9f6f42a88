"""One run here, or many: in turn, over the local GPUs, or on Slurm."""

from dataclasses import dataclass, field
from typing import Any

from numeracy.configs.grids import is_grid, jobs_of
from numeracy.configs.loader import Request, as_arguments, load, parse
from numeracy.workflows.commands import data
from numeracy.workflows.pretrain import pretraining_settings
from numeracy.workflows.receipts import ONE_JOB

SWEEP_FLAGS, DRY_FLAGS = {"-m", "--multirun"}, {"--dry-run", "dry_run=true"}


@dataclass
class Task:
    """A job of a sweep."""

    command: str
    request: Request
    needs: "Task | None" = None  # its CN-model
    receipt: dict[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, str]:
        return {key: value for key, value in self.request.given.items() if not key.startswith("launcher")}

    @property
    def arguments(self) -> list[str]:
        return [self.command, ONE_JOB, *as_arguments(self.settings)]


def run_or_sweep(command: str, arguments: list[str]) -> int:
    flags = set(arguments) & {*SWEEP_FLAGS, *DRY_FLAGS, ONE_JOB}
    given = parse([argument for argument in arguments if argument not in flags])
    if ONE_JOB in flags or not (flags & SWEEP_FLAGS or is_grid(given)):
        request = load(given, command)
        if ONE_JOB in flags or (request.config.launcher.kind == "local" and not flags):
            from numeracy.workflows.run import execute

            execute(request, command)
            return 0
        stages = [[Task(command, request)]]
    else:
        stages = plan(command, given, bool(flags & SWEEP_FLAGS))
        if stages[-1][0].command == "data":  # a recipe that only describes datasets
            return data.main(as_arguments(given))
    from numeracy.workflows.schedule import list_tasks, run_stages

    return list_tasks(stages) if flags & DRY_FLAGS else run_stages(stages)


def plan(command: str, given: dict[str, str], lists: bool) -> list[list[Task]]:
    """The CN-models that the jobs need, each once, and then the jobs. Every config is checked first."""
    given = {"runs_root" if key == "run_dir" else key: value for key, value in given.items()}
    tasks = [Task(name, load(settings, name)) for name, settings in jobs_of(command, given, lists)]
    pretraining: dict[str, Task] = {}
    for task in tasks:
        if task.request.config.pretrain == "cnd":
            settings = pretraining_settings(task.request)
            task.needs = pretraining.setdefault(repr(settings), Task("train", load(settings)))
    return [stage for stage in (list(pretraining.values()), tasks) if stage]
