"""One DataModule a dataset. Subclass `DataModule` for labelled rows, or `Corpus` for plain passages."""

from numeracy.datamodules.base import DataModule
from numeracy.datamodules.corpus import Corpus
from numeracy.text.examples import Example, Passage

__all__ = ["Corpus", "DataModule", "Example", "Passage"]
