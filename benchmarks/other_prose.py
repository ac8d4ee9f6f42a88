"""News, encyclopaedia passages and abstracts, on which the rules are developed beside the development groups."""

import json
import re
from pathlib import Path

from benchmarks.planting import Sample
from numeracy import find_numerals

NEWS_FILES = 6  # of Reuters' 22
_SPELT_OUT = {"mln": "million", "dlrs": "dollars", "pct": "percent", "stg": "pounds"}


def read_other_prose(data: Path) -> list[Sample]:
    files = sorted((data / "reuters21578").glob("reuters-*.json"))[:NEWS_FILES]
    bodies = (story.get("body", "") for path in files for story in json.loads(path.read_text(encoding="utf-8")))
    with (data / "drop" / "dev_passages.jsonl").open(encoding="utf-8") as lines:
        passages = [json.loads(line)["passage"] for line in lines]
    papers = (path.read_text(encoding="utf-8") for path in sorted((data / "acl").glob("*.xml")))
    abstracts = (re.sub("<.*?>", "", text) for xml in papers for text in re.findall("<abstract>(.*?)</abstract>", xml))
    sources = {"reuters": map(_story, filter(_is_prose, bodies)), "drop": passages, "acl": abstracts}
    return [
        Sample(source, f"{source}-{index}", text, [])
        for source, texts in sources.items()
        for index, text in enumerate(dict.fromkeys(texts))
        if len(find_numerals(text)) > 3
    ]


def _is_prose(body: str) -> bool:
    """Many stories are tables, typed with spaces."""
    return " vs " not in body and not re.search(r"\S {3,}\d", body)


def _story(body: str) -> str:
    text = "\n\n".join(" ".join(paragraph.split()) for paragraph in body.split("\n    "))
    return re.sub(rf"\b(?:{'|'.join(_SPELT_OUT)})\b", lambda word: _SPELT_OUT[word[0]], text)
