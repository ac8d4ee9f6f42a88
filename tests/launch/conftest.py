import tempfile
from pathlib import Path

import pytest

from numeracy.workflows.launch.receipts import RECEIPT
from numeracy.workflows.sweep.schedule import Lane
from tests.conftest import run_cli


@pytest.fixture
def started(monkeypatch):
    """The jobs that a launcher has started. They run in this process, which spares each the import of torch."""
    jobs = []

    def start(lane, job):
        lane.folder = tempfile.TemporaryDirectory()
        lane.receipt = Path(lane.folder.name, "receipt")
        jobs.append(job)
        with monkeypatch.context() as patch:
            patch.setenv(RECEIPT, str(lane.receipt))
            run_cli(*job.arguments)

    monkeypatch.setattr(Lane, "start", start)
    return jobs
