"""W&B's client: its settings and login as wandb itself finds them, and what its errors mean."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from numeracy.errors import UserError
from numeracy.system.storage import fingerprint
from numeracy.system.terminal import one_line

PATIENCE = 30  # seconds to wait for the server
LONGEST_TAG = 64
LOG_IN = "Run `wandb login`, or set WANDB_API_KEY."
CONFLICTS = (409, 410)
_REFUSALS = {
    401: "W&B's server does not accept your key (401). Run `wandb login --relogin`, or correct WANDB_API_KEY.",
    403: "W&B's server denies you access (403). Check the entity and the project, and that you may write to them.",
    **{code: f"W&B's server reports a conflict ({code}), as it does for a run deleted there." for code in CONFLICTS},
}
# For some requests wandb passes on the server's words without their status.
_WORDS = {401: "unauthorized|not logged in", 403: "forbidden|permission|access", 409: "conflict|deleted"}
_SILENCE = r"timed? ?out|deadline exceeded|in time|connection re|dial tcp|(HTTP|error) 5\d\d"


@dataclass
class Client:
    settings: Any  # wandb's own, from its settings files, its variables and any call to wandb.setup
    asked: str  # the mode that the user wants
    logged_in: bool

    @property
    def mode(self) -> str:
        return self.asked if self.logged_in or self.asked == "disabled" else "offline"

    @property
    def online(self) -> bool:
        return self.mode not in ("offline", "disabled")

    def unless_set(self, **defaults: Any) -> dict[str, Any]:
        """Each of these wandb settings as the user has it, and otherwise as given."""
        theirs = self.settings.model_fields_set
        return {name: getattr(self.settings, name) if name in theirs else value for name, value in defaults.items()}


@contextmanager
def connected(setting: str = "auto") -> Iterator[Client]:
    """Sends nothing by itself, and leaves the process as it was: wandb keeps state, and sets variables and hooks."""
    from wandb.sdk import wandb_setup

    state = wandb_setup.singleton()
    with ExitStack() as stack:
        fresh = state.settings_if_loaded is None
        if fresh:  # wandb would load none of its settings if one tag were too long
            tags = ",".join(fitting_tags(os.environ.get("WANDB_TAGS", "").split(",")))
            stack.enter_context(_variables(WANDB_TAGS=tags, WANDB_SILENT=os.environ.get("WANDB_SILENT", "true")))
        reporting = stack.enter_context(ExitStack())  # which must stay off until wandb has shut down
        stack.enter_context(_shutting_down(state, fresh))
        asked = state.settings.mode if setting == "auto" else setting
        asked = {"dryrun": "offline", "run": "online"}.get(asked, asked)
        client = Client(state.settings, asked, asked not in ("offline", "disabled") and _has_key(state.settings))
        if not client.online:
            reporting.enter_context(_variables(WANDB_ERROR_REPORTING="false"))
        yield client


def is_logged_in() -> bool:
    """Whether wandb finds a key. No server is asked."""
    with connected("online") as client:
        return client.logged_in


def check_login(setting: str = "auto") -> str:
    """Where runs would go with this `wandb.mode`. Only online is the server asked. A fault is a `UserError`."""
    import wandb

    try:
        with connected(setting) as client:
            host = client.settings.base_url
            if client.online:
                return f"online, logged in to {host} as {wandb.Api(timeout=PATIENCE).default_entity}"
    except Exception as error:
        raise UserError(explain(error)) from None
    if client.mode == client.asked:
        return f"{client.mode}, so nothing is sent"
    if setting == "online":
        raise UserError(f"wandb.mode=online, but you are not logged in to {host}. {LOG_IN}")
    return f"offline, since you are not logged in to {host}. {LOG_IN}"


def fitting_tags(tags: Iterable[str]) -> list[str]:
    """A long tag ends in a hash, so that tags which differ still do."""
    kept = (tag if len(tag) <= LONGEST_TAG else f"{tag[: LONGEST_TAG - 9]}~{fingerprint(tag)[:8]}" for tag in tags)
    return list(dict.fromkeys(filter(None, kept)))


def status_of(error: BaseException | str) -> int | None:
    """The HTTP status with which the server refused."""
    text = str(error)
    response = getattr(getattr(error, "__cause__", None) or error, "response", None)
    if status := getattr(response, "http_status", None):
        return status
    if found := re.search(r"(?:HTTP|error|status|upload):? ([45]\d\d)\b", text):
        return int(found[1])
    from_server = type(error).__name__ == "CommError"
    return next((code for code, words in _WORDS.items() if from_server and re.search(words, text, re.I)), None)


def explain(error: BaseException | str) -> str:
    """The cause and the fix, in sentences."""
    # Messages may quote the key, which has at least 40 characters, or a password in an address.
    said = one_line(re.sub(r"[\w-]{40,}|(?<=://)[^/\s]*@", "…", str(error)))[:300] or type(error).__name__
    status = status_of(error)
    if status in _REFUSALS:
        return _REFUSALS[status]
    if (status or 0) >= 500 or isinstance(error, TimeoutError) or (not status and re.search(_SILENCE, said, re.I)):
        return "W&B's server does not answer. Check the network and WANDB_BASE_URL."
    return f"W&B failed: {said.rstrip('. ')}."


def _has_key(settings: Any) -> bool:
    from wandb.sdk.lib import wbauth

    return bool(wbauth.authenticate_session(host=settings.base_url, source="", prompt=False, update_session=False))


@contextmanager
def _shutting_down(state: Any, fresh: bool) -> Iterator[None]:
    """End what this block starts, and nothing that the user's own code has started."""
    import wandb

    service, hooks = os.environ.get("WANDB_SERVICE"), (sys.exit, sys.excepthook)
    try:
        yield
    finally:
        if (fresh or service != os.environ.get("WANDB_SERVICE")) and not state.most_recent_active_run:
            try:
                with suppress(Exception):
                    wandb.teardown()
            except SystemExit as stop:  # how wandb reports that its service has died
                if type(stop) is not SystemExit:
                    raise
            finally:
                sys.exit, sys.excepthook = hooks


@contextmanager
def _variables(**values: str) -> Iterator[None]:
    def put(chosen: Mapping[str, str | None]) -> None:
        for name, value in chosen.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    before = {name: os.environ.get(name) for name in values}
    put({name: value or None for name, value in values.items()})
    try:
        yield
    finally:
        put(before)
