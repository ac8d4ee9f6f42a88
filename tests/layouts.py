"""Invented rows in the layouts of the published datasets."""

import json
import random
import re
import shlex
from itertools import product
from pathlib import Path

from numeracy import find_numerals
from numeracy.text.numerals import magnitude
from tests.conftest import DEMO

LINES = DEMO.read_text().splitlines()
THINGS = ["eggs", "tablets", "rooms", "books", "steps", "lanes", "shifts", "games", "stars", "jobs"]
PLACES = ["town", "city", "village", "valley", "station", "museum", "school", "factory", "hotel", "harbour"]
PARTS = {"train": slice(0, 120), "dev": slice(120, 145), "test": slice(145, None)}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def follow(page):
    """Write a page's named files into the working directory, and return its commands."""
    text = page.read_text()
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", text, re.DOTALL):
        write(Path(name), content)
    return [
        shlex.split(line) for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()
    ]


def pairs(count, labels, seed):
    generator = random.Random(seed)
    rows = []
    for index, (thing, place) in enumerate(generator.sample(list(product(THINGS, PLACES)), count)):
        number = generator.randrange(10, 1000)
        rows.append(
            {
                "statement1": f"The {place} has {number} {thing}, said the {seed} report",
                "statement2": f"The {place} has more than {number + generator.choice([-3, 3])} {thing}",
                "options": " Entailment or neutral?",
                "answer": labels[index % len(labels)],
                "type": "Type_7",
            }
        )
    return rows


def questions(count, seed):
    return [
        {
            "question": f"{row['statement1']}. Is that many?",
            "Option1": "yes",
            "Option2": "no",
            **row,
            "type": "Type_3",
        }
        for row in pairs(count, ["Option 1", "Option 2"], seed)
    ]


def quantities(lines, field):
    rows = []
    for index, line in enumerate(lines):
        start, end, written = find_numerals(line)[0]
        marks = {"number": written, "offset": start, "length": end - start, "magnitude": magnitude(written)}
        rows.append({"id": index, field: line, "masked": f"{line[:start]}[Num]{line[end:]}", **marks})
    return rows


def write_all(root):
    two, three = ["Entailment", "neutral"], ["Entailment", "neutral", "contradiction"]
    subsets = {
        "RTE_Quant": two,
        "NewsNLI": two,
        "AWPNLI": ["Entailment", "contradiction"],
        "RedditNLI": three,
    }
    for name, labels in subsets.items():
        write(root / "QNLI" / f"{name}.json", pairs(31, labels, name))
    for part, lines in PARTS.items():
        write(root / "QNLI" / "QNLI-Stress Test" / f"QNLI-Stress Test_{part}.json", pairs(25, three, part))
        write(root / "QQA" / f"QQA_{part}.json", questions(21, part))
        write(root / "QP" / f"Numeracy600K_headline_{part}.json", quantities(LINES[lines], "title"))
        comments = [line.upper() + " - SOURCE" for line in LINES[lines]]
        write(root / "QP" / f"Numeracy600K_comment_{part}.json", quantities(comments, "comment"))
        tweets = [{"id": 1, "tweet": f"$X {line} &amp; https://example.com/123"} for line in LINES[lines]]
        write(root / "finnum" / f"FinNum_{part.replace('train', 'training')}_rebuilded.json", tweets)
    stories = {f"p{at}": {"passage": " ".join(LINES[at : at + 4]), "qa_pairs": []} for at in range(0, 120, 4)}
    write(root / "drop" / "drop_dataset_train.json", stories)
    papers = "".join(
        f'<paper id="{at}"><abstract>We <i>show</i> this. {" ".join(LINES[at : at + 3])}</abstract></paper>'
        for at in range(0, 90, 3)
    )
    write(root / "acl" / "X1.xml", f'<collection id="X1"><volume id="1">{papers}</volume></collection>')
    return root
