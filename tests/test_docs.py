"""The manual's names, commands and links are real."""

import doctest
import importlib
import re
import shlex

import pytest

from numeracy.configs.groups import GROUPS
from numeracy.configs.keys import KEYS
from numeracy.workflows.sweep.plan import plan
from tests.conftest import ROOT, run_process

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_listed_api_exists_and_its_example_holds():
    page = ROOT / "docs/api.md"
    rows = re.findall(r"^\| `(numeracy[\w.]*)` \| (.*?) \|", page.read_text(), re.MULTILINE)
    assert len(rows) >= 11
    for module, names in rows:
        assert all(hasattr(importlib.import_module(module), name) for name in re.findall(r"`(\w+)`", names))
    assert doctest.testfile(str(page), module_relative=False) == (0, 3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_settings_and_training_commands(page):
    text = page.read_text()
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert "://" in target or (page.parent / target).exists()
    for key in re.findall(rf"\b((?:{'|'.join(GROUPS)}|knn|optim|cnd|mnp|numerals|wandb)\.[a-z_.]+)=", text):
        assert key in KEYS or key.startswith("data.options.")
    for line in re.findall(r"^python train\.py (.*)", text, re.MULTILINE):
        given = dict(word.split("=", 1) for word in shlex.split(line, comments=True) if "=" in word)
        assert plan("train", given, lists="-m" in line.split())


@pytest.mark.slow
def test_the_commands_of_make_run(here):
    recipe = re.search(r"^run:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    for line in recipe.replace("$(DEMO)", "demo").splitlines():
        _, script, *arguments = shlex.split(line)
        out = run_process(*arguments, "verbose=true", prefix=[str(ROOT / script)]).ok().out
    assert "kNN+LM" in out and "[[" in out
