"""Running jobs in turn, over the local GPUs or on Slurm, and reporting how a sweep's have ended."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Self

from numeracy.errors import UserError
from numeracy.runs import RunFolder
from numeracy.system.signals import deferred, listener
from numeracy.system.terminal import note, results
from numeracy.workflows.launch.receipts import SWEPT, child_environment, read_receipt
from numeracy.workflows.output.tables import ResultTable, cell_of, print_table
from numeracy.workflows.sweep.plan import SweepJob
from numeracy.workflows.sweep.stamps import Stamp


class Lane:
    """A place for one job at a time, such as a GPU, and the process that works there."""

    def __init__(self, **variables: str) -> None:
        self.environment = child_environment(**variables, **{SWEPT: "1"})
        self.process: subprocess.Popen | None = None

    def start(self, job: SweepJob) -> None:
        note(job.name)
        self.folder = tempfile.TemporaryDirectory()
        self.receipt = Path(self.folder.name, "receipt")
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "numeracy.workflows.sweep.worker"],
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # so that Ctrl-C reaches a job once, through this process
            )
        assert self.process.stdin
        with suppress(BrokenPipeError):  # it has died, and its job fails
            os.write(self.process.stdin.fileno(), json.dumps([job.arguments, str(self.receipt)]).encode() + b"\n")

    def has_ended(self) -> bool:
        return self.receipt.exists() or not self.process or self.process.poll() is not None

    def close(self, stop: bool = False) -> None:
        """Wait for the process to end. With `stop`, its job saves a point to resume from."""
        if self.process:
            if stop:
                self.process.terminate()
            self.process.communicate()
            self.process = None


class Launcher:
    """Runs jobs where their config says, for a `with` block. A job that is known to be finished is not started."""

    def __init__(self, jobs: Sequence[SweepJob], wave: int | None = None, share_processes: bool = False) -> None:
        """`jobs` tell what a job needs. Slurm gets `wave` of them at a time, or all."""
        if any(int(os.environ.get(name, 1)) > 1 for name in ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS")):
            raise UserError(
                "Every process of this launch would start the jobs. Start it once, without torchrun or srun."
            )
        self.settings, self.wave, self.share_processes = jobs[0].request.config.launcher, wave, share_processes
        self.lanes = _gpu_lanes(jobs) if self.settings.kind == "gpus" else [Lane()]
        self.since, self.stamps = time.time(), dict[SweepJob, Stamp]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        for lane in self.lanes:
            lane.close(stop=bool(failure))

    def run(self, jobs: Iterable[SweepJob], ended: Callable[[SweepJob], None] = lambda job: None) -> None:
        """Fill in each job's receipt, and call `ended`. The next job is asked for only when there is room for it."""
        self.ended = ended
        if self.settings.kind == "slurm":
            self._run_on_slurm(iter(jobs))
        else:
            with deferred():
                self._run_here(self._with_needs(jobs))

    def _with_needs(self, jobs: Iterable[SweepJob]) -> Iterator[SweepJob]:
        for job in jobs:
            yield from (each for each in (job.needs, job) if each and each not in self.stamps and not each.receipt)

    def _is_due(self, job: SweepJob) -> bool:
        """Return whether the job has to be started. If not, it has ended."""
        self.stamps[job] = stamp = Stamp(job, self.since)
        is_doomed = job.needs and "error" in job.needs.receipt
        job.receipt = {"error": "Its CN-model failed."} if is_doomed else stamp.receipt()
        if job.receipt:
            self.ended(job)
        return not job.receipt

    def _end(self, job: SweepJob) -> None:
        self.stamps[job].keep(job.receipt)
        job.receipt.pop("code", None)
        self.ended(job)

    def _run_here(self, jobs: Iterator[SweepJob]) -> None:
        running, upcoming = dict[Lane, SweepJob](), None
        while not listener.received:
            free = next((lane for lane in self.lanes if lane not in running), None)
            upcoming = upcoming or (next(jobs, None) if free else None)
            if free and upcoming and (not upcoming.needs or upcoming.needs.receipt):
                if self._is_due(upcoming):
                    free.start(upcoming)
                    running[free] = upcoming
                upcoming = None
            elif lane := next(filter(Lane.has_ended, running), None):
                job = running.pop(lane)
                job.receipt = read_receipt(lane.receipt)
                if "error" in job.receipt or not (self.share_processes or job.receipt["skipped"]):
                    lane.close()
                lane.folder.cleanup()
                if not listener.received:  # a job that was stopped has not failed
                    self._end(job)
            elif running:
                time.sleep(0.05)
            else:
                return

    def _run_on_slurm(self, jobs: Iterator[SweepJob]) -> None:
        from numeracy.workflows.sweep import slurm

        while wave := list(islice(jobs, self.wave)):
            due = list(filter(self._is_due, self._with_needs(wave)))
            needed = {job.needs for job in wave}
            stages = [[job for job in due if (job in needed) == first] for first in (True, False)]
            if due and slurm.run(list(filter(None, stages))):
                for job in due:
                    self._end(job)


def _gpu_lanes(jobs: Sequence[SweepJob]) -> list[Lane]:
    gpus = [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]
    if not gpus:
        from numeracy.system.driver import driver_fault, gpu_count

        if fault := driver_fault():
            raise UserError(fault)
        gpus = [str(index) for index in range(gpu_count())]
    asked = [job.request.config.trainer.devices for job in jobs]
    each = max({"auto": 1, "-1": max(len(gpus), 1)}.get(devices) or int(devices) for devices in asked)
    if len(gpus) < each:
        raise UserError(f"launcher=gpus needs {each} GPU(s) for a job, and finds {len(gpus)}. Use launcher=local.")
    return [Lane(CUDA_VISIBLE_DEVICES=",".join(gpus[at : at + each])) for at in range(0, len(gpus) - each + 1, each)]


def list_jobs(stages: list[list[SweepJob]]) -> int:
    for job in chain(*stages):
        results.print(shlex.join(["numeracy", *job.arguments]), soft_wrap=True)
    note(f"{sum(map(len, stages))} job(s); none was run.")
    return 0


def run_stages(stages: list[list[SweepJob]]) -> int:
    """Run a sweep, and return its exit code."""
    jobs = list(chain(*stages))
    for number, job in enumerate(jobs, 1):
        job.name = f"Job {number} of {len(jobs)}: {shlex.join(job.arguments[2:])}"
    with Launcher(stages[-1]) as launcher:
        launcher.run(jobs)
    return _summarise(stages) if all(job.receipt for job in jobs) else 0  # Slurm was not waited for


def _summarise(stages: list[list[SweepJob]]) -> int:
    jobs = stages[-1]
    varied = {key for job in jobs for key in job.settings if len({other.settings.get(key) for other in jobs}) > 1}
    table = ResultTable("sweep", "Jobs", ["job", "status", "score", ""], [])
    lines = []
    for job in chain(*stages):
        named = varied if job in jobs else {"task", "model.label", "notation"}
        name = " ".join(f"{key}={value}" for key, value in job.settings.items() if key in named) or job.command
        if "error" in job.receipt:
            table.rows.append([name, "FAILED", "", ""])
            lines.append(f"FAILED {name}: {job.receipt['error']}")
            continue
        folder = RunFolder(job.receipt["folder"])
        metric, score = folder.task().main_score(folder.scored_split(), folder.metrics())
        table.rows.append([name, "skipped" if job.receipt["skipped"] else "finished", cell_of(metric, score), metric])
        lines.append(f"{folder.path}  {name}")
    print_table(table)
    results.print("\n".join(lines), soft_wrap=True)
    return int(any(row[1] == "FAILED" for row in table.rows))
