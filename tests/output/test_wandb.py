"""Real offline W&B runs, read back from their files."""

import json

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from tests.conftest import metrics_of, run_process
from tests.output.server import KEY


@pytest.fixture(autouse=True)
def nothing_is_sent(server):
    yield
    assert not server.requests


def records_of(path):
    """A .wandb file is a LevelDB log: after its own header, 32 kB blocks of chunks with 7-byte headers."""
    raw, at, pieces = path.read_bytes(), 7, b""
    while at + 7 <= len(raw):
        if (left := 32768 - at % 32768) < 7:
            at += left
            continue
        length, kind = int.from_bytes(raw[at + 4 : at + 6], "little"), raw[at + 6]
        pieces, at = pieces + raw[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield Record.FromString(pieces)
            pieces = b""


class Logged:
    def __init__(self, path):
        self.files, records = path.parent / "files", list(records_of(path))
        self.run = next(record.run for record in records if record.HasField("run"))
        self.config = {item.key: json.loads(item.value_json) for item in self.run.config.update}
        self.artifacts = [record.artifact.type for record in records if record.HasField("artifact")]
        self.history = [
            {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
            for record in records
            if record.HasField("history")
        ]

    def series(self, key):
        return [row[key] for row in self.history if key in row]

    def table(self, name):
        (path,) = self.files.glob(f"media/table/tables/{name}_*.json")
        return json.loads(path.read_text())


def logged(folder):
    return [Logged(path) for path in sorted(folder.glob("wandb/offline-run-*/*.wandb"))]


def test_config_curves_tables_and_artifacts(cli, mnp_args, here, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    result = cli("train", *mnp_args, "seed=3", "wandb.mode=offline", "wandb.artifacts=true", "run_dir=r").ok()
    (run,), metrics = logged(here / "r"), metrics_of("r")
    assert run.config["optim"]["lr"] == 1e-3 and run.config["facets"]["seed"] == 3
    assert {"task:mnp", "data:demo", "model:bert", "notation:original", "pretraining:none", "seed:3"} == set(
        run.run.tags
    )
    assert run.run.run_group == "mnp-demo-bert-original"
    assert (
        run.series("train/loss")[-1] < run.series("train/loss")[0] and min(run.series("train/examples_per_second")) > 0
    )
    assert len(run.series("val/lm/exact_mean")) == 3
    assert run.series("test/knnlm/top1_err50") == [metrics["test/knnlm/top1_err50"]]
    assert run.table("accuracy")["data"][0][:3] == ["kNN", "exact", metrics["test/knn/top1_err0"]]
    predictions = run.table("predictions")
    assert len(predictions["data"]) == metrics["test/count"]
    assert "[[" in predictions["data"][0][predictions["columns"].index("neighbours")]
    assert {"model", "datastore"} <= set(run.artifacts)
    assert KEY not in result.out + result.err
    assert not any(KEY.encode() in path.read_bytes() for path in here.glob("r/**/*") if path.is_file())


def test_each_fold_is_a_run_of_its_own(cli, models, published, here):
    options = [
        "task=qnli",
        "data=newsnli",
        f"data.path={published}",
        f"model.name={models['bert']}",
        "data.folds=2",
    ]
    said = cli("train", *options, "wandb.mode=offline", "run_dir=r").ok().err
    assert said.count("wandb sync") == 1 and f"wandb sync {here}/r/wandb {here}/r/folds/*/wandb" in said
    (pooled,), (first,), (second,) = (logged(here / "r" / folder) for folder in ("", "folds/0", "folds/1"))
    assert [run.config["facets"]["fold"] for run in (pooled, first, second)] == [None, 0, 1]
    assert len({run.run.run_id for run in (pooled, first, second)}) == 3
    assert pooled.run.run_group == first.run.run_group
    assert sum(row[-1] for row in pooled.table("confusion")["data"]) == 31


def test_a_failure_while_logging_does_not_fail_the_run(cli, mnp_args, here, monkeypatch):
    monkeypatch.setattr("wandb.sdk.wandb_run.Run.log", None)
    result = cli("train", *mnp_args, "wandb.mode=offline", "run_dir=r").ok()
    assert result.err.count("W&B failed") == 1 and metrics_of("r")["test/count"]


@pytest.mark.slow
def test_under_a_sweep_agent_and_two_processes_rank_0_logs_to_the_agents_run(mnp_args, here):
    agent = {"WANDB_SWEEP_ID": "sweep1", "WANDB_RUN_ID": "given1", "WANDB_MODE": "offline"}
    run_process(
        "train", *(f"--{argument}" for argument in mnp_args), "--trainer.devices=2", "--run_dir=r", **agent
    ).ok()
    (run,) = logged(here / "r")
    assert (run.run.run_id, run.run.sweep_id) == ("given1", "sweep1") and run.series("val/knnlm/top1_err0")
