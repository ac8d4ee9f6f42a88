"""The time and memory of a command.

A child's peak memory starts at its parent's. So this file is run as a small process, which starts the command.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Cost(NamedTuple):
    exit_code: int
    seconds: float
    cpu_seconds: float
    peak_gb: float


def cost_of(command: Sequence[str], env: Mapping[str, str] | None = None) -> Cost:
    """Run the command, and discard its standard output."""
    return Cost(*json.loads(subprocess.check_output([sys.executable, "-P", __file__, *command], env=env)))


def main() -> None:
    start = time.perf_counter()
    code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps(Cost(code, time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6)))


if __name__ == "__main__":
    main()
