"""What `make` does to an environment, with the real pip and no index but a folder of empty packages."""

import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.conftest import ROOT, environment
from tests.layouts import write

# A build backend that needs nothing from an index.
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    shutil.copy("own/numeracy-1-py3-none-any.whl", folder)
    return "numeracy-1-py3-none-any.whl"
build_wheel = build_editable
"""
SETUP = "[options]\ninstall_requires =\n[options.extras_require]\ncpu = faiss-cpu\ngpu = faiss-gpu\ndev = tool\n"


def wheel(folder, name, files, more=""):
    folder.mkdir(exist_ok=True)
    info = f"{name}-1.dist-info"
    files = files | {f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{more}"}
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_keeps_a_ready_environment_and_its_faiss(here):
    write(here / "scripts/install.py", (ROOT / "scripts/install.py").read_text())
    shutil.copy(ROOT / "Makefile", here)
    write(here / "pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']")
    for name, text in {"setup.cfg": SETUP, "constraints.txt": "", "backend.py": BACKEND}.items():
        write(here / name, text)
    (here / "numeracy/workflows").mkdir(parents=True)
    extras = {"cpu": "faiss-cpu", "gpu": "faiss-gpu", "dev": "tool"}
    needs = "".join(f"Provides-Extra: {e}\nRequires-Dist: {name}; extra == '{e}'\n" for e, name in extras.items())
    wheel(here / "own", "numeracy", {}, needs)
    wheel(here / "index", "tool", {})
    for build in ("cpu", "gpu"):
        wheel(here / "index", f"faiss_{build}", {"faiss.py": build})
    venv.create(here / ".venv", with_pip=True)

    def make(*arguments, index="nowhere"):
        for stamp in here.glob(".venv/.installed*"):
            stamp.unlink()
        env = environment(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(here / index), PYTHONPATH="", MAKEFLAGS="")
        code = subprocess.run(["make", "install", *arguments], env=env).returncode
        return code, *(path.read_text() for path in here.glob(".venv/lib/*/site-packages/faiss.py"))

    assert make(index="index") == (0, "cpu")
    assert make() == (0, "cpu")
    assert make("FAISS=gpu") == (2, "cpu")
    assert make("FAISS=gpu", index="index") == (0, "gpu")
    assert make(index="index") == (0, "gpu") and not list(here.glob(".venv/lib/*/site-packages/faiss_cpu*"))


def test_a_clone_without_symbolic_links_says_so(here):
    shutil.copytree(ROOT / "numeracy", here / "numeracy", symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for link in [path for path in (here / "numeracy").iterdir() if path.is_symlink()]:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))  # as git writes it
    for script in ("train.py", "scripts/install.py"):
        write(here / script, (ROOT / script).read_text())
        done = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert done.returncode == 1 and "core.symlinks=true" in done.stderr
