"""The study's table: which runs it compares, and its paired test."""

import pytest
from scipy import stats

from numeracy.workflows.sweep.plan import plan
from tests.report.test_folders import Reported, write_cnd

TABLE = "Ways to represent a number"


def test_each_method_is_tested_against_the_plain_model_seed_by_seed(here):
    scores = {
        "": [0.70, 0.80, 0.75],
        "notation=10e": [0.91, 0.99, 0.95],
        "model.number_embedding=xval": [0.8, 0.7, 0.72],
    }
    for at, (method, each) in enumerate(scores.items()):
        for seed, t2 in enumerate(each):
            write_cnd(here / f"runs/{at}-{seed}", f"seed={seed} {method}", 0.99, t2)
    write_cnd(here / "runs/other", "notation=numerologic optim.lr=0.1", 0.99, 0.5)  # it differs in more than its method
    report = Reported("runs")
    cells = report.cells(TABLE, "cnd, bert: T2")
    assert {row: float(cell["value"]) for row, cell in cells.items()} == pytest.approx(
        {"plain": 0.75, "10e notation": 0.95, "xval embedding": 0.74}
    )
    p = 2 * stats.ttest_rel(scores["notation=10e"], scores[""]).pvalue
    assert report.cell(TABLE, "T2 against plain", "10e")["value"] == f"better: +20.00, p {p:.3f}"
    assert report.cell(TABLE, "T2 against plain", "xval")["value"].startswith("cannot be told apart: -1.00")


def test_the_papers_own_methods_get_no_such_table(here):
    for notation in ("original", "digit"):
        write_cnd(here / "runs" / notation, f"notation={notation}", 0.99, 0.9)
    assert not Reported("runs").cells(TABLE, "cnd, bert: T2")


@pytest.mark.slow
def test_the_study_from_its_recipe_to_its_table_and_plot(cli, models, published, here):
    given = {"experiment": "representations", "preset": "cheap", "model.name": str(models["headless"]), "seed": "0"}
    given |= {"data.path": str(published), "data.limit": "12", "arithmetic.size": "100", "trainer.precision": "32"}
    for job in plan("train", given | {"trainer.max_steps": "1"}, lists=False)[-1]:
        cli(job.command, *job.arguments[1:]).ok()
    report = Reported("runs")
    rows = report.cells(TABLE, "finnum, headless: kNN+LM top-1 exact")
    assert len(rows) == 19 and {"plain", "digits head, ntl loss", "digit notation, after cnd"} < set(rows)
    assert any(line["column"].endswith(": the hard sets") for line in report.lines)
    cli("report", "runs", "tables=representations", "out=study.html").ok()
    assert "svg" in (here / "study.html").read_text()
