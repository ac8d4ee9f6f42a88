"""Interrupted runs end where undisturbed ones do."""

import json
import os
import signal

import pytest
import torch

from benchmarks.kills import STAGES, Subject, results_of
from numeracy.callbacks.progress import TrainingProgress
from numeracy.system.locks import locked
from tests.conftest import ROOT

STEPS_PER_EPOCH = 6  # of `cnd_args`, which train for two epochs


@pytest.fixture
def interrupt(cli, cnd_args, here, monkeypatch):
    """Run the shared CND command, with a real signal, or else a crash, at the given step."""

    def run(step, *options, number=None):
        def stop(self, trainer, *arguments):
            original(self, trainer, *arguments)
            if trainer.global_step == step:
                if number is None:
                    raise ZeroDivisionError
                os.kill(os.getpid(), number)

        original = TrainingProgress.on_train_batch_end
        with monkeypatch.context() as patch:
            patch.setattr(TrainingProgress, "on_train_batch_end", stop)
            return cli("train", *cnd_args, "notation=digit", "run_dir=r", *options)

    return run


@pytest.mark.parametrize(
    ("step", "number"),
    [
        (2, signal.SIGTERM),
        (STEPS_PER_EPOCH, signal.SIGTERM),
        (7, signal.SIGINT),
        (11, signal.SIGUSR1),
        (12, signal.SIGUSR2),
    ],
)
def test_a_signal_saves_exits_non_zero_and_the_run_goes_on(interrupt, cnd_run, here, step, number):
    assert interrupt(step, number=number).code == 128 + number
    assert not (here / "r/metrics.json").exists()
    for checkpoint in here.glob("r/checkpoints/*"):
        assert torch.load(checkpoint, weights_only=True)["global_step"] <= step
    wandb_id = json.loads((here / "r/run.json").read_text())["wandb_id"]
    result = interrupt(None).ok()
    assert (f"step-{step:09d}" in result.err) == (step < 12)
    assert results_of(here / "r") == results_of(cnd_run)
    assert (here / "r/trace.jsonl").read_text() == (cnd_run / "trace.jsonl").read_text()
    assert json.loads((here / "r/run.json").read_text())["wandb_id"] == wandb_id
    assert [path.name for path in here.glob("r/checkpoints/*")] == ["best.ckpt"]


@pytest.mark.parametrize("damaged", ["step-000000008.ckpt", "best.ckpt"])
def test_a_damaged_checkpoint_is_passed_over(interrupt, cnd_run, here, damaged):
    with pytest.raises(ZeroDivisionError):
        interrupt(9, "trainer.checkpoint_steps=1")
    assert sorted(path.name for path in here.glob("r/checkpoints/step*")) == [
        "step-000000007.ckpt",
        "step-000000008.ckpt",
    ]
    with (here / "r/checkpoints" / damaged).open("r+b") as file:
        file.seek(40_000)
        file.write(b"\xff" * 1000)
    result = interrupt(None).ok()
    assert f"{damaged} is damaged" in result.err
    assert ("Resuming from r/checkpoints/step-000000007" in result.err) == (damaged != "best.ckpt")
    assert results_of(here / "r") == results_of(cnd_run)


def test_a_resume_with_other_settings_or_a_second_writer_is_refused(interrupt, here):
    interrupt(2, number=signal.SIGTERM)
    interrupt(None, "optim.lr=0.5").refused("optim.lr: 0.001 then, 0.5 now")
    interrupt(None, "notation=scientific").refused("the tokens")
    with locked(here / "r"):
        interrupt(None).refused("Another job")


def test_a_resumed_run_keeps_its_precision(interrupt, here, monkeypatch):
    monkeypatch.setattr("numeracy.workflows.launch.cluster.fastest_dtype", lambda _: torch.float32)
    interrupt(2, "trainer.precision=auto", number=signal.SIGTERM)
    monkeypatch.setattr("numeracy.workflows.launch.cluster.fastest_dtype", lambda _: torch.bfloat16)
    assert "32-true" in interrupt(None, "trainer.precision=auto").ok().err


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "devices", "seed"), [("mnp", 1, 0), ("mnp", 2, 1), ("folds", 1, 2)])
def test_real_kills_in_every_stage(mnp_args, published, tmp_path, monkeypatch, kind, devices, seed):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    folds = ["task=qnli", "data=newsnli", f"data.path={published}", "data.folds=2", "data.batch_size=2"]
    options = [*(folds if kind == "folds" else []), "data.max_tokens=32", "trainer.checkpoint_steps=4"]
    subject = Subject([*mnp_args, *options, f"trainer.devices={devices}"], STAGES[kind], tmp_path)
    subject.run_undisturbed()
    landed, same = subject.run_disturbed(seed)
    assert landed and same
