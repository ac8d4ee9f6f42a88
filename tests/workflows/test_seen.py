"""A score counts only rows that no model, datastore or prompt has seen."""

import csv
import json
import random
import shutil

import numpy as np
import pytest
import pytorch_lightning as pl

from numeracy.configs.loader import load
from numeracy.datamodules import base
from numeracy.datamodules.table import Table
from numeracy.datastore.read import Datastore
from numeracy.encoder.source import ModelSource
from numeracy.errors import UserError
from numeracy.knnlm.queries import related_passages
from numeracy.lightning_modules import QNLI
from numeracy.text.examples import Passage
from numeracy.text.seen import is_seen
from tests.conftest import DEMO, metrics_of, predictions_of, run_cli
from tests.layouts import write

WORDS = sorted({word for word in DEMO.read_text().lower().split() if word.isalpha() and len(word) > 3})
PAIR, PASSAGE = ("premise", "hypothesis", "label"), ("text", "group")
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}


def table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def stories(count, seed=0):
    """Each has a numeral of its own, which nothing but a copy can tell."""
    generator = random.Random(seed)
    return [" ".join([*generator.sample(WORDS, 8), str(7000 * seed + 5000 + at), "times"]) for at in range(count)]


def pairs(count, seed=0, labels=("yes", "no")):
    return [(story, "it is so", labels[at % len(labels)]) for at, story in enumerate(stories(count, seed))]


@pytest.fixture(scope="module")
def qnli(models):
    return ["task=qnli", "data=table", f"model.name={models['bert']}", "trainer.precision=32", "trainer.max_epochs=1"]


@pytest.fixture(scope="module")
def trained(qnli, tmp_path_factory):
    """Ten of its 30 test rows and four of its 12 validation rows are near-copies of training rows."""
    root = tmp_path_factory.mktemp("seen")
    copies = [(f"Indeed, {text}.", *rest) for text, *rest in pairs(14)]
    table(root / "d/train.csv", PAIR, pairs(40)), table(root / "d/val.csv", PAIR, copies[10:] + pairs(8, 1))
    table(root / "d/test.csv", PAIR, copies[:10] + pairs(20, 2))
    return root / "r", run_cli("train", *qnli, f"data.path={root / 'd'}", f"run_dir={root / 'r'}").ok()


def test_seen_rows_are_predicted_and_counted_but_not_scored(trained):
    run, result = trained
    scores, lines = metrics_of(run), predictions_of(run)
    right = [line["label"] == line["prediction"] for line in lines]
    assert [line["seen"] for line in lines] == [True] * 10 + [False] * 20
    assert [scores[f"test/{key}count"] for key in ("", "seen/", "all/")] == [20, 10, 30]
    assert (scores["test/f1_micro"], scores["test/all/f1_micro"]) == (np.mean(right[10:]), np.mean(right))
    assert (scores["val/count"], scores["val/seen/count"]) == (8, 4)
    assert "seen by the model, a datastore or the prompt: 10" in result.out


@pytest.mark.parametrize("part", ["test", "val"])
def test_a_split_that_is_all_in_training_is_refused_before_training(cli, qnli, here, part):
    table(here / "d/train.csv", PAIR, pairs(40)), table(here / f"d/{part}.csv", PAIR, pairs(40)[:30])
    cli("train", *qnli, "data.path=d", "run_dir=r").refused("No honest score", "all 30")
    assert not (here / "r").exists()


def test_no_epoch_is_chosen_on_test_rows(cli, qnli, here):
    table(here / "d/train.csv", PAIR, pairs(40)), table(here / "d/test.csv", PAIR, pairs(20, 2))
    table(here / "d/dev.csv", PAIR, pairs(20, 2))
    cli("train", *qnli, "data.path=d", "run_dir=r").refused("in the test data too", "all 20 validation examples")
    table(here / "d/dev.csv", PAIR, [(f"Indeed, {text}.", *rest) for text, *rest in pairs(5, 2)] + pairs(8, 1))
    cli("train", *qnli, "data.path=d", "run_dir=r").ok()
    assert [metrics_of("r")[f"{key}/count"] for key in ("val", "val/seen", "test", "test/seen")] == [8, 5, 20, 0]


@pytest.mark.parametrize(("protocol", "left_out"), [("", False), (base.BY_FILES, True)])
def test_a_test_row_that_counts_does_not_validate_from_the_training_file(here, protocol, left_out):
    table(here / "d/train.csv", PAIR, pairs(100)), table(here / "d/test.csv", PAIR, pairs(50) + pairs(6, 1))
    data = type("Benchmark", (Table,), {"protocol": protocol})(here / "d", task="qnli")
    copies = [example in data.examples["test"] for example in data.examples["val"]]
    assert any(copies) and not all(copies)
    assert data.seen("val").tolist() == [is_copy and left_out for is_copy in copies]


def test_a_model_has_seen_all_of_its_training_file(cli, qnli, here):
    table(here / "d/train.csv", PAIR, pairs(40)), table(here / "d/test.csv", PAIR, pairs(40) + pairs(6, 1))
    cli("train", *qnli, "data.path=d", "run_dir=r").ok()
    assert [metrics_of("r")[f"{key}/count"] for key in ("test", "test/seen", "val")] == [6, 40, 4]
    cli("evaluate", "run=r", "data.path=d/train.csv").refused("No honest score", "all 40")


def test_the_training_rows_with_a_full_stop_are_refused_through_init_from_too(cli, qnli, trained, here):
    table(here / "again.csv", PAIR, [(f"{a}.", f"{b}.", label) for a, b, label in pairs(40)])
    cli("evaluate", f"run={trained[0]}", "data.path=again.csv").refused("No honest score", "all 40")
    table(here / "other.csv", PAIR, pairs(30, 3))
    cli("train", *qnli[:2], f"init_from={trained[0]}", "data.path=other.csv", "model.frozen=true", "run_dir=r").ok()
    cli("evaluate", "run=r", "data.path=again.csv").refused("No honest score")
    cli("evaluate", "run=r", "data.path=other.csv", "run_dir=e").ok()
    assert metrics_of("e")["test/seen/count"] == metrics_of("r")["train/count"]


@pytest.mark.parametrize("name, path", [("new.csv", "new.csv"), ("d/test.csv", "d")])
def test_a_run_scores_all_of_a_new_file(cli, qnli, trained, here, name, path):
    table(here / name, PAIR, pairs(25, 4, ["Yes."]) + pairs(2))
    cli("evaluate", f"run={trained[0]}", f"data.path={path}", "run_dir=e").ok()
    assert [metrics_of("e")[f"test/{key}count"] for key in ("", "seen/")] == [25, 2]
    assert {line["label"] for line in predictions_of("e")} == {"yes", "no"}
    cli("report", "e").ok()
    cli("train", *qnli, f"data.path={path}", "data.split_by=none").refused("test data alone")
    table(here / name, PAIR, pairs(5, 4, ["hidden"]))
    cli("evaluate", f"run={trained[0]}", f"data.path={path}").refused("no labelled test data", "numeracy predict")


@pytest.mark.parametrize("run", ["mnp_run", "fused_run"])
def test_a_knnlm_scores_all_of_a_new_file_with_its_own_datastore(cli, request, here, run):
    run = request.getfixturevalue(run)
    write(here / "new.txt", "\n".join([*stories(12), Datastore([run / "datastore"]).example(0).text]))
    cli("evaluate", f"run={run}", "data=text", "data.path=new.txt", "run_dir=e").ok()
    scores = metrics_of("e")
    assert scores["test/count"] == 12 and scores["test/seen/count"] > 0 and "test/interval/coverage80" in scores
    assert scores["datastore/count"] == metrics_of(run)["datastore/count"]


def test_a_datastore_that_holds_the_scored_corpus_is_refused(cli, mnp_args, here):
    table(here / "c.csv", PASSAGE, [(f"{end} {x}", at) for at, x in enumerate(stories(30)) for end in WORDS[:2]])
    corpus = [*mnp_args[:-1], "data=text", "data.path=c.csv"]
    cli("datastore", "build", "all", *corpus).ok(), cli("datastore", "build", "part", "part=train", *corpus).ok()
    cli("evaluate", *corpus, "knn.datastore=all").refused("No honest score", "part=train")
    cli("evaluate", *corpus, "knn.datastore=part", "run_dir=r").ok()
    assert metrics_of("r")["test/knn/top1_err0"] == 0

    datastore = Datastore(["all"])
    corpus = [datastore.example(key)._replace(group="same" if key in (0, 9) else "") for key in range(60)]
    (own,) = related_passages(corpus[:1], datastore, corpus)
    assert sorted(datastore.keys_of(own)) == [0, 1, 9]  # itself, its near-copy, and its group


def test_a_story_that_recurs_with_a_word_changed_gives_nothing_away(cli, mnp_args, here):
    write(here / "c.txt", "\n".join(f"{start} {story}" for story in stories(60) for start in WORDS[:2]))
    cli("evaluate", *mnp_args, "data=text", "data.path=c.txt", "knn.k=1", "run_dir=r").ok()
    scores = metrics_of("r")
    assert scores["test/knn/top1_err0"] == 0 and scores["test/all/knn/top1_err0"] > 0.3
    calibration = (here / "r/model/calibration/calibration.json").read_text()
    assert len(json.loads(calibration)["depths"]) == scores["val/count"] < 12


def test_another_split_leaves_out_what_the_model_and_its_export_trained_on(cli, mnp_run, here):
    cli("evaluate", f"run={mnp_run}", "data.seed=1", "run_dir=a").ok(), cli("export", f"run={mnp_run}", "out=x").ok()
    cli("evaluate", "task=mnp", "data=demo", "model.name=x/model", "data.seed=1", "run_dir=b").ok()
    stored = Datastore([mnp_run / "datastore"])
    texts = [stored.example(key).text for key in range(stored.count)]
    for run in "ab":
        lines = predictions_of(run)
        trained_on = [line["text"].replace("[MASK]", line["target"]) in texts for line in lines]
        assert [line["seen"] for line in lines] == trained_on
        assert 0 < metrics_of(run)["test/count"] == trained_on.count(False) < len(lines)
    assert is_seen(list(map(Passage, texts)), [Datastore(["x/datastore"]).sketch]).all()


@pytest.mark.parametrize("shots", [0, 3])
def test_an_untrained_model_has_seen_its_shots_alone(cli, qnli, models, here, shots):
    table(here / "d/train.csv", PAIR, pairs(8)), table(here / "d/test.csv", PAIR, pairs(8))
    table(here / "d/val.csv", PAIR, pairs(2, 1))
    cli("evaluate", *qnli[:2], f"model.name={models['llama']}", "data.path=d", f"shots={shots}", "run_dir=r").ok()
    cli("evaluate", "run=r", "run_dir=e").ok()
    assert [metrics_of(run)["test/seen/count"] for run in "re"] == [shots, shots]


def test_folds_pool_their_unseen_rows(cli, qnli, here):
    table(here / "a.csv", PAIR, pairs(40) + [(f"so {text}", *rest) for text, *rest in pairs(12)])
    cli("train", *qnli, "data.path=a.csv", "data.folds=3", "model.frozen=true", "run_dir=r").ok()
    scores, unseen = metrics_of("r"), [line for line in predictions_of("r") if not line["seen"]]
    assert scores["test/count"] == len(unseen) == 52 - scores["test/seen/count"] < scores["test/all/count"]
    assert scores["test/f1_micro"] == np.mean([line["label"] == line["prediction"] for line in unseen])


def test_a_published_test_set_keeps_its_protocol_with_the_unseen_score_beside_it(cli, qnli, here):
    for part, seed, more in (("train", 0, []), ("dev", 1, []), ("test", 2, stories(5))):
        rows = enumerate(stories(20, seed) + more)
        questions = [
            {"question": x, "Option1": "a b", "Option2": "c", "answer": f"Option {at % 2 + 1}"} for at, x in rows
        ]
        write(here / f"d/QQA_{part}.json", questions)
    command = ["train", "task=qqa", "data=qqa", "data.path=d", *qnli[2:], "model.frozen=true"]
    result, _ = cli(*command, "run_dir=r").ok(), cli(*command, "notation=digit", "run_dir=b").ok()
    scores = metrics_of("r")
    assert [scores[f"test/{key}count"] for key in ("", "seen/", "unseen/")] == [25, 5, 20]
    unseen = f"{100 * scores['test/unseen/f1_micro']:.2f}"
    assert f"Unseen: {unseen} on 20" in result.out
    cli("report", "r", "baseline=b", "out=report.md").ok()
    report = (here / "report.md").read_text()
    assert f"unseen {unseen}" in report and "micro-F1, unseen" in report


def test_a_paired_test_takes_the_rows_that_neither_run_has_seen(cli, qnli, trained, here):
    shutil.copytree(trained[0].parent / "d", "d"), table(here / "d/train.csv", PAIR, pairs(4) + pairs(30, 5))
    cli("train", *qnli, "data.path=d", "model.frozen=true", "run_dir=r").ok()
    cli("report", "r", f"baseline={trained[0]}", "tables=paired", "out=t.csv").ok()
    right = [[line["label"] == line["prediction"] for line in predictions_of(run)[10:]] for run in ("r", trained[0])]
    with (here / "t.csv").open(encoding="utf-8-sig") as file:
        row = next(row for row in csv.DictReader(file) if row["column"] == "difference" and "micro" in row["row"])
    assert metrics_of("r")["test/count"] == 26 and float(row["value"]) == pytest.approx(np.subtract(*np.mean(right, 1)))


def test_a_run_keeps_its_splits_when_the_way_of_splitting_changes(cli, mnp_run, here, monkeypatch):
    partition = base.partition
    monkeypatch.setattr(base, "partition", lambda rows, shares, seed, *rest: partition(rows, shares, seed + 1, *rest))
    cli("evaluate", f"run={mnp_run}", "run_dir=e").ok()
    assert predictions_of("e") == predictions_of(mnp_run)


@pytest.mark.parametrize("given, kept", [({}, "premise"), ({"experiment": "chen_table4"}, "none")])
def test_awpnli_is_folded_by_premise_but_in_the_papers_recipes(given, kept):
    assert load({"task": "qnli", "data": "awpnli"} | given).config.data.keep_together == kept


def test_under_ones_own_trainer_labels_match_by_name_and_a_checkpoint_knows_what_it_saw(models, here):
    class Oracle(QNLI):
        def logits(self, batch):
            logits = super().logits(batch)
            for row, example in enumerate(batch.examples):
                logits[row, self.labels.index(example.label)] += 100
            return logits

    def connected(path):
        (data := Table(path, task="qnli")).connect(source)
        return data

    source, rows = ModelSource(models["bert"]), pairs(30, 0, ["maybe", "no", "yes"])
    table(here / "a/train.csv", PAIR, rows), table(here / "a/val.csv", PAIR, rows[:2] + pairs(5, 1))
    table(here / "b/test.csv", PAIR, rows[1:3] + pairs(9, 2)), table(here / "c/test.csv", PAIR, rows)
    data, trainer = connected("a"), pl.Trainer(max_steps=1, limit_train_batches=1, **QUIET)
    trainer.fit(Oracle.build(source, data.labels), data)
    assert trainer.callback_metrics["val/count"] == 5
    trainer.save_checkpoint("m.ckpt")
    module = Oracle.load_from_checkpoint("m.ckpt")
    (scores,) = pl.Trainer(**QUIET).test(module, connected("b"), verbose=False)
    assert (scores["test/f1_micro"], scores["test/count"], scores["test/seen/count"]) == (1, 9, 2)
    with pytest.raises(UserError, match="No honest score"):
        pl.Trainer(**QUIET).test(module, connected("c"), verbose=False)
