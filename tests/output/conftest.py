import os

import pytest

from tests.output.server import KEY, Server


@pytest.fixture
def server(here, monkeypatch):
    """W&B's server, on loopback, and a user who is logged in to it. Processes started from the test inherit both."""
    with Server() as listening:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        for name, value in listening.environment(here).items():
            monkeypatch.setenv(name, value)
        (here / "netrc").write_text(f"machine 127.0.0.1:{listening.server_port}\n  login user\n  password {KEY}\n")
        yield listening
        listening.shutdown()
    assert "CONNECT" not in listening.requests, "something asked for another host"
