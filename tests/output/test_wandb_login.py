"""W&B's own settings and login decide the mode."""

import os

import pytest
import wandb

from numeracy.errors import UserError
from numeracy.workflows.output.tracking import check_login, is_logged_in
from numeracy.workflows.output.wandb_client import connected, explain
from tests.output.server import KEY, wandb_command


def mode_of(setting="auto"):
    with connected(setting) as client:
        return client.mode


@pytest.fixture
def no_service(monkeypatch):
    """Every request of the client goes through its service."""
    monkeypatch.setattr("wandb.sdk.wandb_setup._WandbSetup.ensure_service", lambda _: pytest.fail("it would send"))


def test_a_key_for_wandbs_default_host_is_found(server, no_service, here, monkeypatch):
    """This only reads settings: it starts no run and makes no request."""
    monkeypatch.delenv("WANDB_BASE_URL")
    assert not is_logged_in() and mode_of() == mode_of("online") == "offline"
    host = wandb.Settings().base_url.removeprefix("https://")
    (here / "netrc").write_text(f"machine {host}\n  login user\n  password {KEY}\n")
    assert is_logged_in() and (mode_of(), mode_of("offline")) == ("online", "offline")
    assert not server.requests


@pytest.mark.slow
def test_wandb_login_offline_and_disabled(server, here):
    (here / "netrc").unlink()
    assert "not logged in" in check_login()
    with pytest.raises(UserError, match="wandb login"):
        check_login("online")
    assert not server.requests
    wandb_command("login", "--host", server.url, KEY)
    assert check_login() == f"online, logged in to {server.url} as me"
    server.requests.clear()
    for mode in ("offline", "disabled"):
        wandb_command(mode)
        assert check_login() == f"{mode}, so nothing is sent"
        assert mode_of("online") == "online"
    assert not server.requests


def test_a_key_that_the_server_refuses(server):
    server.refuse = lambda *_: 401
    with pytest.raises(UserError, match=r"\(401\).*--relogin"):
        check_login()


@pytest.mark.parametrize(("name", "value"), [("WANDB_API_KEY", "short"), ("WANDB_MODE", "sideways")])
def test_a_malformed_variable_is_named(server, no_service, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=f"(?i){name.removeprefix('WANDB_')}"):
        check_login()


@pytest.mark.parametrize(("setting", "login"), [("offline", True), ("auto", False)])
def test_offline_turns_error_reporting_off_for_as_long_as_it_lasts(
    server, no_service, here, monkeypatch, setting, login
):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    if not login:
        (here / "netrc").unlink()
    with connected(setting):
        assert not wandb.env.error_reporting_enabled()
    assert "WANDB_ERROR_REPORTING" not in os.environ


def test_no_message_shows_a_secret():
    assert explain(ValueError(f"bad {KEY} at https://me:secret@host/")) == "W&B failed: bad … at https://…host/."
