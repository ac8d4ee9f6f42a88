"""How torch's threads wait. This imports no torch, because OpenMP reads its settings once, as torch loads it."""

import os

SPINS = "2000"  # some tens of microseconds, which bridges the gap between two operations


def share_cores() -> None:
    """Have a thread that is ahead sleep soon, unless the user has chosen otherwise.

    By default it spins for milliseconds after each operation. If other work has taken one of the cores, it then keeps
    the very thread that it waits for from running.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", SPINS)
