"""An exported classifier gives its run's answers in transformers' pipeline, with no numeracy to import."""

import json
import random
import re
import sys
from itertools import product
from pathlib import Path

import pytest

from numeracy import Predictor, UserError
from numeracy.text.notations import NOTATIONS
from numeracy.workflows.card import Fidelity, write_card
from numeracy.workflows.export import Expected, RunFolder, answers_elsewhere, write_classifier
from tests.conftest import predictions_of, run_process
from tests.layouts import write

LABELS = ["<script>alert(1)</script>", "```\n# [x](http://example.invalid)"]
OWN = """
import numeracy
from numeracy.lightning_modules import QNLI
from zz_marks import MARKS

NOTES = "zqxwombat"

class Marked(numeracy.Notation):
    def rewrite(self, numeral):
        return MARKS["open"] + numeral.text[::-1]

class Smoothed(QNLI):
    def losses(self, batch):
        return super().losses(batch) * 2

class Flipped(QNLI):
    def logits(self, batch):
        return -super().logits(batch)
"""
# Run each folder's snippet, ask it about some rows, and then load it in each way that would leave out its code.
STRANGER = """
import json, os, re, sys
for name in ("numeracy", "xxhash", "platformdirs", "babel", "pytorch_lightning", "zz_own", "zz_marks"):
    sys.modules[name] = None
import transformers as hf
asked, found = json.load(open("asked.json")), {}
for folder, rows in asked.items():
    for load in (
        lambda: hf.pipeline("text-classification", folder),
        lambda: hf.pipeline("sentiment-analysis", folder, trust_remote_code=True),
        lambda: hf.AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=False),
        lambda: hf.AutoTokenizer.from_pretrained(folder, trust_remote_code=False),
    ) if not found else ():
        try:
            sys.exit(f"It loaded a {type(load())}")
        except (ValueError, OSError):
            pass
    os.chdir(folder)
    exec(re.search("```python(.*?)```", open("README.md").read(), re.S)[1])
    found[folder] = [classify(row, top_k=None) for row in rows], classify(rows, top_k=None, batch_size=4)
print(json.dumps(found))
"""


@pytest.fixture
def train(cli, models, here):
    draw, rows = random.Random(0), []
    for index in range(60):
        first, second = draw.randrange(10**6), round(draw.uniform(-50, 50), 2)
        text = f"Zqxwombat sold {first:,} </s> [SEP] loaves" + " and 12 more" * draw.choice([0, 0, 20])
        options = {"option1": f"{second} left", "option2": "none", "option3": "all" if index % 2 else ""}
        rows.append({"premise": text, "hypothesis": f"It made ${second}", "label": LABELS[index % 2]})
        rows[-1] |= {
            "question": text,
            **options,
            "answer": f"option {index % 2 + 1}",
            "masked": f"{text} for [Num] days",
            "number": str(index),
        }
    columns = {
        "qnli": ["premise", "hypothesis", "label"],
        "qqa": ["question", *options, "answer"],
        "qp": ["masked", "number"],
    }
    for task, names in columns.items():
        write(here / f"zqxwombat-{task}.jsonl", "\n".join(json.dumps({k: row[k] for k in names}) for row in rows))
    write(here / "zz_own.py", OWN), write(here / "zz_marks.py", "MARKS = {}\nMARKS.update(open='~')")

    def train(name, model, *settings, task="qnli"):
        data = [f"task={task}", "data=table", f"data.path=zqxwombat-{task}.jsonl", "data.max_length=48"]
        quick = ["trainer.max_epochs=1", "optim.lr=1e-3", "trainer.precision=32"]
        cli("train", *data, *quick, f"model.name={models[model]}", *settings, f"run_dir=runs/{name}").ok()
        return RunFolder(here / "runs" / name)

    yield train
    sys.modules.pop("zz_own", None), sys.modules.pop("zz_marks", None)


def assert_a_stranger_gets_the_same_answers(runs, here):
    asked = {}
    for run in runs:
        write_classifier(run, out := here / "sent" / run.path.name)
        write_card(run, out, Fidelity(1, 0, 0))
        texts = (line["text"].split("\n") for line in predictions_of(run.path))
        asked[str(out)] = [dict(zip(("text", "text_pair"), parts, strict=False)) for parts in texts]
        held = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
        assert not re.search(b"zqxwombat|" + re.escape(bytes(here.parent)), held, re.IGNORECASE)
        assert not re.search("<script|^# .x", (out / "README.md").read_text(), re.MULTILINE)
    write(here / "asked.json", json.dumps(asked))
    done = run_process(prefix=("-c", STRANGER), cwd=here, HF_MODULES_CACHE=str(here / "modules"), HF_HUB_OFFLINE="1")
    for run, both in zip(runs, json.loads(done.ok().out.splitlines()[-1]).values(), strict=True):
        for answers in both:
            for (best, *_), line in zip(answers, predictions_of(run.path), strict=True):
                assert best == {"label": line["prediction"], "score": pytest.approx(line["probability"], abs=1e-3)}, (
                    run.path
                )


def test_each_notation_and_kind_of_task_travels(train, here):
    runs = [
        train("digit", "bert", "notation=digit", "model.lora=2"),
        train("scientific", "gpt2", "notation=scientific", task="qp"),
        train("columns", "llama", "notation=columns", "model.lora=2", task="qqa"),
        train("10e", "roberta", "notation=10e", task="qp"),
        train("relations", "distilbert", "notation=placeholder", "model.frozen=true", "model.relations=true"),
        train("own", "bert", "notation=zz_own.Marked", "module=zz_own.Smoothed"),
    ]
    assert_a_stranger_gets_the_same_answers(runs, here)
    assert "`It rose from 9 8 to 1 , 2 5 0 . 5`" in (runs[0].model / "README.md").read_text()
    pair = "It sold 1,200 loaves", "It made $3"
    assert Predictor("sent/own").predict(*pair) == Predictor("runs/own").predict(*pair)


@pytest.mark.slow
def test_every_notation_with_and_without_lora_on_an_encoder_and_a_decoder(train, here):
    grid = product(NOTATIONS, ("bert", "llama"), (0, 2))
    runs = [train(f"{n}-{model}-{r}", model, f"notation={n}", f"model.lora={r}") for n, model, r in grid]
    assert_a_stranger_gets_the_same_answers(runs, here)


def test_answers_that_are_not_the_runs_are_refused():
    answers = [[{"label": "a", "score": 0.7}, {"label": "b", "score": 0.3}]]
    assert Expected([], [{"a": 0.7, "b": 0.3}], ["b"], True, "").fidelity(answers) == (1, 0, 1)
    for own, stored in (({"a": 0.702, "b": 0.298}, "a"), ({"a": 0.7, "b": 0.3}, "b")):
        with pytest.raises(UserError, match="Nothing was exported"):
            Expected([], [own], [stored], False, "").fidelity(answers)


def test_what_cannot_agree_is_refused(cli, train, models, here):
    train("xval", "bert", "model.number_embedding=xval")
    cli("export", "run=runs/xval", "out=x").refused("number embedding, xval")
    data = ["task=qqa", "data=table", "data.path=zqxwombat-qqa.jsonl"]
    cli("evaluate", *data, f"model.name={models['llama']}", "run_dir=asked").ok()
    cli("export", "run=asked", "out=x").refused("trained no classifier")
    assert not Path("x").exists() and not list(here.glob(".partial-*"))


@pytest.mark.slow
def test_code_that_does_not_travel_is_named(cli, train, here):
    train("flipped", "bert", "module=zz_own.Flipped")
    cli("export", "run=runs/flipped", "out=x").refused("another label to 6 of 6", "zz_own.Flipped")
    assert not Path("x").exists() and not list(here.glob(".partial-*"))
    write_classifier(train("own", "bert", "notation=zz_own.Marked"), out := here / "x")
    (out / "copied_zz_marks.py").write_text("from numeracy import reframe as MARKS")
    with pytest.raises(UserError, match=r"without numeracy: .*numeracy"):
        answers_elsewhere({out: [{"text": "1", "text_pair": "2"}]})
