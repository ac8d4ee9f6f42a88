import os
import shutil

import pytest
import wandb

from numeracy.runs import RunFolder
from tests.output.server import KEY, Server


@pytest.fixture
def server(here, monkeypatch):
    """W&B's server, on loopback, and a user who is logged in to it. Processes started from the test inherit both."""
    wandb.teardown()  # it keeps the settings that an earlier test's environment gave it
    with Server() as listening:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        for name, value in listening.environment(here).items():
            monkeypatch.setenv(name, value)
        (here / "netrc").write_text(f"machine 127.0.0.1:{listening.server_port}\n  login user\n  password {KEY}\n")
        yield listening
        wandb.teardown()
        listening.shutdown()
    assert listening.other_hosts == []


@pytest.fixture
def folder(cnd_run, here):
    """A finished run that W&B has not seen, in a path that a shell would split."""
    return RunFolder(shutil.copytree(cnd_run, here / "my run"))


@pytest.fixture
def mnp_folder(mnp_run, here):
    return RunFolder(shutil.copytree(mnp_run, here / "mnp"))
