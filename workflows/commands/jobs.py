"""What `train` and `evaluate` share: one run here, or many, in turn, over the local GPUs or on Slurm."""

import shlex
from dataclasses import asdict

import yaml

from numeracy.configs.grids import is_grid
from numeracy.configs.loader import as_arguments, load, parse
from numeracy.workflows.commands import data
from numeracy.workflows.launch.receipts import ONE_JOB
from numeracy.workflows.sweep.plan import Task, plan

SHOW = "--cfg=job"
SWEEP_FLAGS, DRY_FLAGS = {"-m", "--multirun"}, {"--dry-run", "dry_run=true"}


def run_or_sweep(command: str, arguments: list[str]) -> int:
    arguments = shlex.split(shlex.join(arguments).replace("--cfg job", SHOW))
    flags = set(arguments) & {*SWEEP_FLAGS, *DRY_FLAGS, ONE_JOB, SHOW}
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
    from numeracy.workflows.sweep.schedule import list_tasks, run_stages

    if SHOW in flags:
        print(yaml.safe_dump_all([asdict(task.request.config) for task in stages[-1]], sort_keys=False), end="")
        return 0
    return list_tasks(stages) if flags & DRY_FLAGS else run_stages(stages)
