"""What every dataset shares: finding its files, splitting, tokenising and batching."""

import copy
import heapq
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytorch_lightning as pl

from numeracy.datamodules.batching import ScoringBatches, Split, TrainingSteps
from numeracy.datamodules.labels import answered, indices_of, labelled
from numeracy.datamodules.splits import families, hash_rows, load_placement, partition, placed, save_placement
from numeracy.downloads import Source, fetch
from numeracy.encoder.assembly import read_checkpoint
from numeracy.encoder.source import ModelSource
from numeracy.encoder.tokenise import Tokeniser, tokenizer_from, tokenizer_state
from numeracy.encoder.tokens import Tokens
from numeracy.errors import MissingData, UserError
from numeracy.system.plugins import path_of
from numeracy.system.storage import fingerprint_texts
from numeracy.system.terminal import muted, warn
from numeracy.tasks import Task, get_task
from numeracy.text.answers import answer_of
from numeracy.text.examples import Example, Passage, hash_text, text_hashes
from numeracy.text.leaks import audit
from numeracy.text.near import near_duplicates
from numeracy.text.notations import Notation, get_notation
from numeracy.text.seen import Sketch, is_seen
from numeracy.text.styles import PAPERS, Style

SPLITS = ("train", "val", "test")
BY_FILES, BY_FOLDS = "files", "folds"  # how a benchmark is scored where it is published


class DataModule(pl.LightningDataModule):
    """A dataset. Subclasses say which `tasks` they serve and implement `read`."""

    tasks: ClassVar[tuple[str, ...]] = ()
    source: ClassVar[Source | None] = None  # where to get it when no path is given
    files: ClassVar[str] = ".*"  # a pattern for the names of its files
    scale_free: ClassVar[bool] = False  # whether a label holds when all numerals of its example are ten times as large
    protocol: ClassVar[str] = ""  # of a published benchmark: `BY_FILES` or `BY_FOLDS`

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        task: str | None = None,
        facts: Mapping[str, Any] | None = None,
        tokenizer: Any = None,
        notation: str | Notation = "original",
        max_length: int = 512,
        batch_size: int = 32,
        max_tokens: int = 4096,
        scoring_tokens: int | None = None,
        seed: int = 0,
        shuffle_seed: int = 0,
        folds: int = 0,
        keep_together: str = "none",
        split_by: str = "random",
        limit: int | None = None,
        train_limit: int | None = None,
        columns: Mapping[str, str] | None = None,
        words: bool = False,
        style: Style | Mapping[str, Any] = PAPERS,
        training_share: float = 1.0,
    ) -> None:
        """`seed` fixes splits and folds; `shuffle_seed` only the order of training. `words` serves context ranges."""
        super().__init__()
        self.path = Path(path).expanduser() if path else None
        self.task = task or next(iter(self.tasks), type(self).__name__.lower())
        self.facts = get_task(self.task, facts)
        self.answer = answer_of(self.facts)
        style = style if isinstance(style, Style) else Style(**style)
        self.tokenizer, self.notation = tokenizer, get_notation(notation)
        self.max_length, self.words, self.style = max_length, words, style
        self.batch_size, self.max_tokens, self.scoring_tokens = batch_size, max_tokens, scoring_tokens or max_tokens
        self.seed, self.shuffle_seed, self.folds, self.limit = seed, shuffle_seed, folds, limit
        self.keep_together, self.split_by, self.train_limit = keep_together, split_by, train_limit
        self.columns, self.training_share = dict(columns or {}), training_share
        self.prompt_tokens: Callable[[str, list[Example]], Tokens] | None = None  # for a model that writes, by split
        self._splits: dict[str, Split] = {}
        self._unlabelled, self._is_fold = 0, False
        self.trains = True  # whether the model or its datastore holds the training split, by the time of scoring
        self.model_sketch, self.model_labels = Sketch(), list[str]()  # of the connected model
        self._sketches: list[Sketch] = []
        self._seen: dict[tuple[str, Sketch], np.ndarray] = {}
        # A checkpoint holds plain values only. The tokenizer is in `state_dict`.
        self.save_hyperparameters(ignore="tokenizer", logger=False)
        self.notation_name = notation = notation if isinstance(notation, str) else path_of(type(notation))
        given = dict(self.hparams) | {"path": path and str(path), "notation": notation, "style": asdict(style)}
        self.hparams.clear()
        self.hparams.update({name: value for name, value in given.items() if _is_plain(value)})

    @classmethod
    def serves(cls, task: Task) -> bool:
        return not cls.tasks or task.name in cls.tasks

    def connect(self, source: ModelSource) -> None:
        """Take a model's length limit, and its tokenizer for this notation. Build the module after this."""
        self.tokenizer = source.tokenizer_for(self.notation, self.notation_name)
        self.hparams["max_length"] = self.max_length = min(self.max_length, source.max_length)
        self.model_sketch, self.model_labels = source.sketch, source.description.labels
        if self.facts.masked and not source.only_writes:
            Tokeniser(self.tokenizer, self.notation, self.max_length).require_mask()

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Any:
        stored = read_checkpoint(checkpoint_path).get(cls.CHECKPOINT_HYPER_PARAMS_KEY, {})
        return super().load_from_checkpoint(checkpoint_path, *args, **stored | kwargs)

    def state_dict(self) -> dict[str, Any]:
        return {"tokenizer": tokenizer_state(self.tokenizer)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.tokenizer is None:
            self.tokenizer = tokenizer_from(state_dict["tokenizer"])

    def read(self) -> Mapping[str, Sequence[Any]]:
        """Examples under `all`, to be split here, or under `train` with `val`, `test` or both."""
        raise NotImplementedError

    def to_examples(self, rows: Sequence[Any]) -> list[Example]:
        """Turn a split's rows into examples, where one row makes several."""
        return list(rows)

    def root(self) -> Path:
        """The file or folder to read, downloaded first if no path was given."""
        if self.path is None and self.source is None:
            raise UserError("This dataset reads your own file. Name it with data.path=FILE.")
        if self.path is None and self.source is not None:
            try:
                return fetch(self.source, self.files)
            except UserError as error:
                raise MissingData(str(error)) from error
        if self.path is None or not self.path.exists():
            raise UserError(f"data.path={self.path} does not exist. Check the spelling and the working directory.")
        return self.path

    @cached_property
    def rows(self) -> Mapping[str, Sequence[Any]]:
        rows = self.read()
        if not isinstance(rows, Mapping):
            raise UserError(f"{type(self).__name__}.read returned a {type(rows).__name__}. Return {{'all': examples}}.")
        if set(rows) == {"all"} and self.split_by == "none":
            rows = {"test": rows["all"]}
        if set(rows) not in ({"all"}, {"test"}, {"train", "val"}, {"train", "test"}, set(SPLITS)):
            raise UserError(
                f"The data has the parts {sorted(rows)}. It needs train with val or test, or all, to split."
            )
        for name, part in rows.items():
            if part and not isinstance(part[0], Example | Passage) and type(self).to_examples is DataModule.to_examples:
                raise UserError(f"{type(self).__name__}.read gave a {type(part[0]).__name__} in place of an Example.")
            if not part:
                where = self.path or "the dataset"
                raise UserError(
                    f"There are no examples in {where if name == 'all' else f'the {name} part of {where}'}."
                )
        if not self.answer.is_numeral and isinstance(next(iter(rows.values()))[0], Example):
            rows, self._unlabelled = labelled(rows, self.model_labels) if self.answer.has_classes else answered(rows)
        return rows

    @cached_property
    def examples(self) -> dict[str, list[Example]]:
        """The three splits. Under cross-validation use `fold(index).examples`."""
        return self.without_leaks(self._given_examples)

    def without_leaks(self, splits: dict[str, list[Example]]) -> dict[str, list[Example]]:
        """Drop training examples that evaluation repeats, where the dataset's protocol does so."""
        return splits

    @cached_property
    def _given_examples(self) -> dict[str, list[Example]]:
        return self._examples_of(self._parts | {"train": self._sample(self._parts["train"], self.train_limit)})

    def _examples_of(self, parts: Mapping[str, Sequence[Any]]) -> dict[str, list[Example]]:
        return {name: self.to_examples(self._sample(rows, self.limit)) for name, rows in parts.items()}

    @cached_property
    def _uncut_examples(self) -> dict[str, list[Example]]:
        """The splits without `train_limit`. They decide what is seen, so that every limit scores the same rows."""
        if not self.train_limit:
            return self.examples
        with muted():
            return self.without_leaks(self._examples_of(self._parts))

    @cached_property
    def _parts(self) -> dict[str, Sequence[Any]]:
        rows = dict(self.rows)
        if "all" in rows:
            rows = dict(zip(SPLITS, self.partition(rows["all"], self.shares), strict=True))
        elif "train" in rows and "val" not in rows:
            rows["train"], rows["val"] = self.partition(rows["train"], (9, 1))
        return {name: rows.get(name, []) for name in SPLITS}

    def row_hashes(self, name: str) -> np.ndarray:
        """Hash each row that fell in a split, before any sample is taken."""
        return hash_rows(self._parts[name])

    def save_splits(self, folder: Path) -> None:
        save_placement(folder, {name: self.row_hashes(name) for name in SPLITS})

    def restore_splits(self, folder: Path) -> None:
        """Put the rows in the splits that a run had them in, if they are the same rows."""
        stored = load_placement(folder)
        differs = any(not np.array_equal(hashes, self.row_hashes(name)) for name, hashes in stored.items())
        if differs and (parts := placed(list(chain.from_iterable(self._parts.values())), stored)):
            self._forget_splits()
            self._parts = parts

    def _forget_splits(self) -> None:
        for cached in (
            "examples",
            "_given_examples",
            "_uncut_examples",
            "_parts",
            "_trained_wordings",
            "_training_split_sketch",
            "_test_sketch",
        ):
            vars(self).pop(cached, None)
        self._splits, self._seen = {}, {}

    @property
    def shares(self) -> Sequence[int]:
        return self.facts.shares

    def partition(self, rows: Sequence[Any], shares: Sequence[int]) -> list[list[Any]]:
        return partition(rows, shares, self.seed, self.keep_together, self.split_by == "date")

    def _sample(self, rows: Sequence[Any], limit: int | None) -> Sequence[Any]:
        """A seeded sample. A smaller one lies within a larger one, and the order of the rows does not matter."""
        if limit is None or len(rows) <= limit:
            return rows
        return heapq.nsmallest(limit, rows, key=lambda row: hash_text(f"{self.seed} {tuple(row)}"))

    def fold(self, index: int) -> "DataModule":
        """The data of one fold. A tenth of the rest validates, taken from the next part, so no row does so twice."""
        rows = [row for row in chain.from_iterable(self.rows.values()) if getattr(row, "label", True)]
        parts = self.partition(rows, [1] * self.folds)
        fold = copy.copy(self)
        fold._forget_splits()
        fold.labels, fold.folds, fold._is_fold = self.labels, 0, True
        test, val, *others = parts[index:] + parts[:index]
        if self.folds <= 10 and (not others or len(set(families(val, self.keep_together))) > 1):
            val, spare = self.partition(val, (self.folds - 1, 11 - self.folds))
            others.append(spare)
        fold.rows = {"test": test, "val": val, "train": list(chain.from_iterable(others))}
        return fold

    @cached_property
    def labels(self) -> list[str]:
        """The classes, in the order of the classifier's outputs."""
        labels = self.answer.labels(example for part in self.rows.values() for example in self.to_examples(part))
        if len(labels) == 1 and set(self.rows) != {"test"}:
            raise UserError(f"Every example has the label '{labels[0]}'. A classifier needs at least two labels.")
        return labels

    def audit(self) -> dict[str, float]:
        """Of the splits as they came, before `without_leaks`."""
        return audit(self._given_examples) | {"data/unlabelled": self._unlabelled}

    def has_answers(self, name: str) -> bool:
        """Whether a split can be scored. Test data may be missing, or have no labels."""
        return bool(self.examples[name] and self.examples[name][0].label)

    @property
    def scored_splits(self) -> list[str]:
        return [name for name in ("val", "test") if self.has_answers(name)]

    def add_sketch(self, sketch: Sketch) -> None:
        """Count what a datastore or a prompt holds as seen."""
        self._sketches = [*self._sketches, sketch]

    def shots(self, count: int) -> list[Example]:
        """Choose solved examples for a prompt from the training split."""
        if count > len(train := self.examples["train"]):
            raise UserError(f"shots={count} is more than the {len(train):,} training examples. Lower it.")
        return heapq.nsmallest(count, train, key=lambda example: hash_text(f"{self.seed} shot {example}"))

    @property
    def _validates_on_training_file(self) -> bool:
        return self.given_parts() == {"train", "test"}

    @cached_property
    def _training_split_sketch(self) -> Sketch:
        """A test row that is in the training file is seen, whether it fell to training or to validation."""
        aside = Sketch.of(self.examples["val"]) if self._validates_on_training_file else None
        return replace(Sketch.of(self._uncut_examples["train"]), validation=aside)

    @cached_property
    def _test_sketch(self) -> Sketch:
        return Sketch.of(self.examples["test"])

    @property
    def training_sketch(self) -> Sketch:
        """The sketch of the examples that fine-tuning sees."""
        if self.training_share == 1:
            return self._training_split_sketch
        trained = [self.examples["train"][row] for row in self.trained_rows]
        return replace(Sketch.of(trained), validation=self._training_split_sketch.validation)

    def seen(self, name: str) -> np.ndarray:
        """Return [examples] bool: which examples of `val` or `test` the model, a datastore or the prompt has seen."""
        sketches = [self.model_sketch, *self._sketches, *([self._training_split_sketch] if self.trains else [])]
        # Nothing is chosen or calibrated on test rows. Those in a classifier's training file leave its test instead,
        # unless that is a published one.
        leave_the_test = self._validates_on_training_file and not self.answer.is_numeral and self.protocol != BY_FILES
        if name == "val" and not leave_the_test:
            sketches.append(self._test_sketch)
        return np.any([self.seen_in(name, sketch) for sketch in sketches], axis=0)

    def seen_in(self, name: str, sketch: Sketch) -> np.ndarray:
        """Return [examples] bool: which examples of a split a sketch has seen."""
        if (name, sketch) not in self._seen:
            sketches = [sketch, sketch.validation] if name == "test" and sketch.validation else [sketch]
            dataset = list(chain.from_iterable(self._uncut_examples.values()))
            self._seen[name, sketch] = is_seen(self.examples[name], sketches, dataset)
        return self._seen[name, sketch]

    def unseen_training(self, sketch: Sketch) -> np.ndarray:
        """List the training rows that a model has not seen. The fusion learns from these."""
        return np.flatnonzero(~self.seen_in("train", sketch))

    def given_parts(self) -> set[str]:
        """Name the parts that the data came in."""
        return set(self.rows)

    def _is_published(self, test: Split) -> bool:
        """Folds are the published protocol only for a model that has seen nothing but their own training rows."""
        if not self._is_fold or self.protocol != BY_FOLDS:
            return not self._is_fold and self.protocol == BY_FILES and {"train", "test"} <= self.given_parts()
        return not (test.seen & ~self.seen_in("test", self._training_split_sketch)).any()

    def subsets(self, name: str) -> dict[str, np.ndarray]:
        """Parts of a split that are scored apart. `novel` has no wording of training's, with whatever numerals."""
        examples, subsets = self.examples[name], {}
        if train := self.examples["train"]:
            no_twin = ~np.isin(text_hashes(examples, ignore_numerals=True), self._trained_wordings)
            near = near_duplicates(examples, train)
            subsets = {"novel": no_twin & ~near, "near": no_twin & near}
        if examples and examples[0].span is not None:
            subsets["cardinal"] = np.array([not example.is_ordinal for example in examples])
        return subsets

    @cached_property
    def _trained_wordings(self) -> np.ndarray:
        return text_hashes(self.examples["train"], ignore_numerals=True)

    def reframed_key(self, name: str) -> str | None:
        """A fingerprint of a split's reframed text, if one can be had without reframing it."""
        return None

    def encode(self, name: str, examples: list[Example]) -> Split:
        if self.prompt_tokens:
            tokens = self.prompt_tokens(name, examples)
        else:
            tokeniser = Tokeniser(self.tokenizer, self.notation, self.max_length)
            tokens = tokeniser(examples, self.words, self.reframed_key(name))
        targets = indices_of(examples, self.labels) if self.labels and examples and examples[0].label else None
        return Split(name, examples, tokens, targets, at_mask=self.answer.is_numeral)

    def split(self, name: str) -> Split:
        """Return a split, tokenised once. In `val` and `test`, the rows that have been seen so far are marked."""
        if name not in self._splits:
            self._splits[name] = self.encode(name, self.examples[name])
            if name != "train":
                self._splits[name].subsets = self.subsets(name)
        split = self._splits[name]
        if name != "train":
            split.seen, split.seen_in = self.seen(name), partial(self.seen_in, name)
            split.published = name == "test" and self._is_published(split)
        return split

    @property
    def trained_rows(self) -> np.ndarray:
        """The examples that fine-tuning sees: whole passages and groups, `training_share` of them."""
        if self.training_share == 1:
            return np.arange(len(self.examples["train"]))
        hashes = families(self.examples["train"])
        return np.flatnonzero(hashes % np.uint64(10_000) < 10_000 * self.training_share)

    def training(self) -> Split:
        if not self.examples["train"]:
            raise UserError(f"{self.path} is test data alone. Training needs a train file, or one file to split.")
        if not len(rows := self.trained_rows):
            raise UserError(f"mnp.finetune_share={self.training_share} leaves no passage. Raise it, or set 0.")
        return self.split("train").only(rows)

    def everything(self) -> Split:
        """The whole dataset, unsplit."""
        rows = list(chain.from_iterable(self.rows.values()))
        return self.encode("all", self.to_examples(self._sample(rows, self.limit)))

    def fingerprint(self, name: str) -> str:
        """A hash of a split's texts and answers, whatever the model and notation."""
        examples = self.examples[name]
        texts = dict.fromkeys(example.text for example in examples)
        numbers = {text: number for number, text in enumerate(texts)}
        rows = (f"{numbers[example.text]} {example.span} {example.label} {example.pair}" for example in examples)
        return fingerprint_texts(chain(texts, rows))

    def warn_of_new_labels(self) -> None:
        trained = {example.label for example in self.examples["train"]}
        unseen = Counter(example.label for example in self.examples["test"] if example.label not in trained)
        if self.labels and trained and unseen and self.has_answers("test"):
            warn(f"No training example has these labels of test examples: {dict(unseen.most_common(10))}.")

    def scoring_batches(self, name: str) -> ScoringBatches:
        return ScoringBatches(self.split(name), self.scoring_tokens, data=self)

    def train_dataloader(self) -> TrainingSteps:
        return TrainingSteps(self.training(), self.batch_size, self.max_tokens, self.shuffle_seed, self._place)

    def _place(self) -> tuple[int, int]:
        """By the count of batches, as Lightning's count of epochs can skip one on a resume."""
        trainer: Any = self.trainer
        if trainer is None or trainer.state.fn != "fit" or trainer.state.finished:
            return 0, 0
        done = trainer.fit_loop.epoch_loop.batch_progress
        return 0 if trainer.overfit_batches else int(
            done.total.ready // trainer.num_training_batches
        ), done.current.ready

    def val_dataloader(self) -> ScoringBatches:
        return self.scoring_batches("val")

    def test_dataloader(self) -> ScoringBatches:
        return self.scoring_batches("test")

    def predict_dataloader(self) -> ScoringBatches:
        """The training examples, which are what a datastore holds."""
        return self.scoring_batches("train")


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or type(value) in (str, int, float, bool)
