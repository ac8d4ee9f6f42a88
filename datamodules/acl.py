"""Sentences of scientific papers: a stand-in for ACLsent, which was never released."""

import re
from collections.abc import Iterator
from pathlib import Path

from numeracy.datamodules.columns import TEXT
from numeracy.datamodules.corpus import Corpus
from numeracy.datamodules.files import data_files, only, whole_rows
from numeracy.downloads import Source
from numeracy.errors import UserError
from numeracy.readers import Column, find_files, read_xml
from numeracy.text.examples import Passage

COLLECTIONS = ("P18", "P19", "2020.acl", "2021.acl", "2022.acl")
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bal\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?=[A-Z])")


class Acl(Corpus):
    """A file of sentences, or else the abstracts of ACL Anthology XML. A paper's sentences stay together."""

    files = r".*\.xml"
    source = Source(
        "acl",
        "CC BY 4.0",
        urls=tuple(
            f"https://raw.githubusercontent.com/acl-org/acl-anthology/master/data/xml/{name}.xml"
            for name in COLLECTIONS
        ),
    )

    def passages(self) -> dict[str, list[Passage]]:
        root = self.root()
        collections = find_files(root, self.files)
        sentences = [root] if root.is_file() and not collections else data_files(root, r"sentences\.\w+")
        if sentences:
            columns = {"text": TEXT, "group": Column(("paper", "group"), required=False)}
            rows = whole_rows(only(sentences), columns, self.columns)
            return {"all": [Passage(cells["text"].strip(), cells["group"].strip()) for _, cells in rows]}
        if not collections:
            raise UserError(f"There is no ACL Anthology .xml file or sentences.jsonl in or under {root}.")
        return {"all": [passage for path in collections for passage in _abstracts(path)]}


def _abstracts(path: Path) -> Iterator[Passage]:
    collection = read_xml(path)
    if collection.tag != "collection":
        raise UserError(f"{path} is not an ACL Anthology collection: its root is <{collection.tag}>.")
    for volume in collection.iter("volume"):
        for paper in volume.iter("paper"):
            name = "/".join(element.get("id", "") for element in (collection, volume, paper))
            for abstract in paper.findall("abstract"):
                text = " ".join("".join(abstract.itertext()).split())
                yield from (Passage(sentence, name) for sentence in SENTENCE_END.split(text))
