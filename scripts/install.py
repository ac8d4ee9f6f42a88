"""Install what is missing into the running Python's environment: `python scripts/install.py [cpu|gpu]`.

An environment that meets setup.cfg is left as it is, without a look at the network. The argument chooses the build
of Faiss. The two overwrite each other's files, so the one that is there stays unless the other is asked for.
"""

import configparser
import importlib.util
import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILDS = ("cpu", "gpu")


def pip(*arguments: str, quietly: bool = False) -> bool:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=quietly).returncode == 0


def is_met(wanted: list[str]) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--no-index", "--report=-", *wanted]
    done = subprocess.run(command, capture_output=True)
    return done.returncode == 0 and not json.loads(done.stdout)["install"]


def requirements(extras: list[str]) -> list[str]:
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg", encoding="utf-8")
    lists = [config["options"]["install_requires"], *(config["options.extras_require"][extra] for extra in extras)]
    return [line for text in lists for line in text.splitlines() if line]


def main(build: str = "") -> str | None:
    """Returns what went wrong, if anything."""
    if build not in ("", *BUILDS):
        return f"FAISS={build} must be cpu or gpu."
    if not (ROOT / "numeracy" / "workflows").is_dir():
        return "This clone has no symbolic links. Clone it again with `git clone -c core.symlinks=true`."
    installed = {(package.name or "").lower().replace("_", "-") for package in metadata.distributions()}
    # Faiss also comes under other names, such as conda's and faiss-gpu-cu12.
    extras = [build, "dev"] if build else ["dev"] if importlib.util.find_spec("faiss") else ["cpu", "dev"]
    others = sorted(name for name in installed if build and name.startswith("faiss") and name != f"faiss-{build}")
    if not others and is_met(requirements(extras)):
        if "numeracy" not in installed and not pip("install", "--no-deps", "--retries=0", "-e", ".", quietly=True):
            print("The `numeracy` command could not be installed. In this folder, `python -m numeracy` does the same.")
        return None
    wanted = ["-c", "constraints.txt", "-e", f".[{','.join(extras)}]"]
    if others:
        if not pip("install", "--dry-run", *wanted):
            return f"faiss-{build} cannot be had, so nothing was changed."
        pip("uninstall", "--yes", *others, f"faiss-{build}")
    return None if pip("install", *wanted) else "pip could not install what is missing; see above."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
