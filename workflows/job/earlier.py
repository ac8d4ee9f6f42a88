"""Finding the run that the same command made under an earlier rule for reading data."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from numeracy.configs.loader import Request
from numeracy.errors import UserError
from numeracy.runs import RunFolder
from numeracy.system.terminal import muted, warn
from numeracy.workflows.job.prepare import CONTENT, Job, prepare


def as_first_run(job: Job, request: Request) -> Job:
    """`job`, or the same by the rule of the run that is there already, so that it is shown or resumed as it began."""
    if "data.rule" in request.given or job.config.overwrite:
        return job
    for folder, rule in _earlier_runs(job):
        config = replace(request.config, data=replace(request.config.data, rule=rule))
        with muted():
            earlier = prepare(replace(request, config=config), job.trains, job.cluster)
            same = earlier.folder.path == folder.path and earlier.identity == folder.record()["identity"]
        if same and earlier.identity != job.identity:
            warn(
                f"{folder.path} was made with data.rule={rule}, which reads some of this data wrongly. "
                f"Add data.rule={job.config.data.rule} for a new run that reads it rightly."
            )
        if same:
            return earlier
    return job


def _earlier_runs(job: Job) -> Iterator[tuple[RunFolder, int]]:
    """Those with the job's settings. Their contents may differ."""
    own = job.folder
    alone = job.config.run_dir or own.record_file.exists()
    for folder in [own] if alone else map(RunFolder, sorted(own.path.parent.glob(f"{glob.escape(job.name)}-*"))):
        with suppress(UserError):  # it is no run
            rule, identity = folder.config()["data"]["rule"], folder.record()["identity"]
            keys = [key for key in identity | job.identity if not key.startswith(CONTENT)]
            if rule < job.config.data.rule and all(identity.get(key) == job.identity.get(key) for key in keys):
                yield folder, rule
