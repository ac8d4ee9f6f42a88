from numeracy.configs.loader import Request, load, parse
from numeracy.errors import UserError
from numeracy.workflows.launch.receipts import ONE_JOB
from numeracy.workflows.sweep.plan import Task

USAGE = """Usage: numeracy doctor [trainer=...] [launcher=slurm ...] [runs_root=DIR]

Checks that this machine, or this job, runs everything rightly. It takes about a minute, and downloads nothing.
Each line passes, or gives the cause and the fix, and then the exit code is 1. Put its output in a bug report.

  numeracy doctor
  numeracy doctor trainer=ddp
  srun --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 numeracy doctor
  numeracy doctor launcher=slurm launcher.partition=gpu launcher.nodes=2 launcher.gpus=8

It takes the trainer, launcher and wandb settings of train. It tries the folder runs_root, or else runs/.
"""
TAKEN = ("trainer", "launcher", "wandb", "runs_root")
DEFAULTS = {"task": "mnp", "data": "demo", "launcher.time": "15", "trainer.timeout_minutes": "3"}


def main(arguments: list[str]) -> int:
    given = parse([argument for argument in arguments if argument != ONE_JOB])
    if unknown := [key for key in given if key.partition(".")[0] not in TAKEN]:
        raise UserError(f"doctor has no setting '{unknown[0]}'. It takes those of {', '.join(TAKEN)}. See --help.")
    request = Request(load(DEFAULTS | given).config, given)
    if request.config.launcher.kind == "slurm" and ONE_JOB not in arguments:
        return _on_slurm(Task("doctor", request))
    from numeracy.workflows.doctor.examination import examine

    return examine(request)


def _on_slurm(task: Task) -> int:
    from numeracy.workflows.sweep import slurm

    if not slurm.run([[task]]):
        return 0
    if "error" in task.receipt:
        print(f"FAIL  job: {task.receipt['error']} If there is no such log, the nodes do not see runs_root.")
        return 1
    print("\n".join(task.receipt["lines"]))
    return int(task.receipt["failed"])
