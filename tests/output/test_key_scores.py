from numeracy.tasks import get_task
from numeracy.workflows.output.key_scores import MOST, key_scores
from tests.conftest import metrics_of


def test_a_users_task_gets_the_scores_of_its_kind(mnp_run):
    metrics = metrics_of(mnp_run)
    own = get_task("prices", {"kind": "numerals"})
    assert key_scores(own, "test", metrics) == key_scores(get_task("mnp"), "test", metrics)


def test_the_headline_comes_first_however_many_scores_there_are():
    task = get_task("own", {"kind": "classes", "headline": ["deep/mine"]})
    metrics = {f"test/score{n}": 0.0 for n in range(100)} | {"val/deep/mine": 0.5, "test/deep/mine": 0.25, "a/[b]": 1}
    chosen = list(key_scores(task, "test", metrics))
    assert chosen[:3] == ["test/deep/mine", "val/deep/mine", "test/score0"] and len(chosen) == MOST
    assert key_scores(task, "test", metrics, ["*"]) == metrics
    assert "a/[b]" in key_scores(task, "test", metrics, ["a/[b]"])
