"""The demo corpus of `make run` and the tutorials."""

from pathlib import Path

from numeracy.datamodules.text import Demo


class DemoTown(Demo):
    """A demo: the news of an invented town, written for this project by a language model."""

    def root(self) -> Path:
        return self.path or Path(__file__).with_name("demo_town.txt")
