"""The passages of DROP (Dua et al., 2019), pooled. A passage counts once, however many questions it has."""

import html

from numeracy.datamodules.corpus import Corpus
from numeracy.datamodules.files import data_files, whole_rows
from numeracy.downloads import Source
from numeracy.errors import UserError
from numeracy.readers import Column
from numeracy.text.examples import Passage, plain


class Drop(Corpus):
    files = r"drop_dataset_.*\.json|.*_passages\.jsonl|(train|validation)-\d+-of-\d+\.parquet"
    source = Source("drop", "CC BY-SA 4.0", hub_dataset="ucinlp/drop", hub_patterns=("data/*.parquet",))

    def passages(self) -> dict[str, list[Passage]]:
        root = self.root()
        paths = [root] if root.is_file() else data_files(root, self.files)
        if not paths:
            raise UserError(f"There is no drop_dataset_train.json or DROP Parquet file in or under {root}.")
        distinct: dict[str, Passage] = {}
        for path in paths:
            rows = whole_rows(path, {"text": Column(("passage",))}, self.columns)
            for text in map(html.unescape, dict.fromkeys(row.cells["text"] for row in rows)):
                distinct.setdefault(plain(text), Passage(text.strip()))
        return {"all": list(distinct.values())}
