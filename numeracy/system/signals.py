"""Stopping on a signal at a point where the work can be saved."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# SIGUSR1 and SIGUSR2 are the warnings that Slurm and submitit send before a job's time ends.
SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]


class Interrupted(SystemExit):
    """Exits with the shell's code for the signal. Lightning lets a `SystemExit` through."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = signal.Signals(number)


class _Listener:
    received = 0  # the number of the signal that waits to be acted on
    deferring = False

    def handle(self, number: int, _frame: FrameType | None) -> None:
        second_ctrl_c = number == self.received == signal.SIGINT
        self.received = number
        if second_ctrl_c or not self.deferring:
            raise Interrupted(number)

    def install(self) -> None:
        """Also takes SIGTERM back from Lightning, whose handler exits 0 and hangs on several processes."""
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                signal.signal(number, self.handle)


listener = _Listener()


@contextmanager
def listening() -> Iterator[None]:
    """Within this block a signal raises `Interrupted` at once, except within `deferred`."""
    before = {number: signal.getsignal(number) for number in SIGNALS}
    listener.received, listener.deferring = 0, False
    listener.install()
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in before.items():
                signal.signal(number, handler)


@contextmanager
def deferred() -> Iterator[None]:
    """Within this block a signal only sets `listener.received`. It is acted on at the end, at the latest."""
    listener.deferring = True
    try:
        yield
    finally:
        listener.deferring = False
    if listener.received:
        raise Interrupted(listener.received)


def die_with(parent: int) -> None:
    """End this process when its parent is gone. A parent that is killed cannot end its children itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
