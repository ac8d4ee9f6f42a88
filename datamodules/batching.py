"""Batches that are the same on any number of processes, and in which every example counts once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from numeracy.encoder.tokens import Batch, Tokens
from numeracy.errors import UserError
from numeracy.system import distributed
from numeracy.text.examples import Example
from numeracy.text.seen import Sketch, is_seen


@dataclass
class Split:
    """Examples with their tokens. `targets` are class indices, where the task has classes."""

    name: str
    examples: list[Example]
    tokens: Tokens
    targets: np.ndarray | None
    at_mask: bool
    subsets: dict[str, np.ndarray] = field(default_factory=dict)  # name to [N] bool, scored apart
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # [N] by the model, a datastore or a prompt
    published: bool = False  # a published test set is scored whole, as others have scored it
    seen_in: Callable[[Sketch], np.ndarray] | None = None  # `is_seen` of its examples, as part of their dataset

    def __post_init__(self) -> None:
        self.seen = self.seen if len(self.seen) else np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, rows: np.ndarray) -> Batch:
        return self.tokens.batch(rows, self.targets, self.at_mask, self.examples)

    def only(self, rows: np.ndarray) -> "Split":
        """Some examples, in ascending order, to be scored."""
        if len(rows) == len(self):
            return self
        examples, targets = [self.examples[row] for row in rows], None if self.targets is None else self.targets[rows]
        subsets = {name: inside[rows] for name, inside in self.subsets.items()}
        parts = {"examples": examples, "tokens": self.tokens.only(rows), "targets": targets, "subsets": subsets}
        return replace(self, **parts, seen=self.seen[rows], seen_in=None)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence["Split"]) -> "Split":
        """Return the same split of several folds as one."""
        return replace(
            parts[0],
            examples=[example for part in parts for example in part.examples],
            tokens=Tokens.join([replace(part.tokens, pieces=part.tokens.pieces.copy()) for part in parts]),
            targets=None if parts[0].targets is None else np.concatenate([np.asarray(part.targets) for part in parts]),
            subsets={name: np.concatenate([part.subsets[name] for part in parts]) for name in parts[0].subsets},
            seen=np.concatenate([part.seen for part in parts]),
            published=all(part.published for part in parts),
            seen_in=None,
        )

    def seen_by(self, *sketches: Sketch) -> "Split":
        """Return the split with the rows that these sketches hold marked as seen too."""
        found = [self.seen_in(sketch) if self.seen_in else is_seen(self.examples, [sketch]) for sketch in sketches]
        return replace(self, seen=np.any([self.seen, *found], axis=0))

    @property
    def unseen(self) -> np.ndarray:
        """The rows on which a choice or a calibration may be made."""
        return np.flatnonzero(~self.seen)

    @property
    def counted(self) -> np.ndarray:
        """The rows of the main scores."""
        return np.arange(len(self)) if self.published else self.unseen

    def scores(self, score: Callable[[np.ndarray], Mapping[str, float]]) -> dict[str, float]:
        """Score the split, given a function that scores some of its rows. See `protocol_scores`."""
        return protocol_scores(score, self.seen, self.published, always_both=self.name == "test")

    def require_unseen(self, advice: str = "") -> None:
        """Refuse a split that has no row left to score."""
        if len(self) and self.seen.all():
            word, others, copied = self.name, "training", ""
            if self.name == "val":
                word, others, copied = "validation", "training and test", ", or they are in the test data too"
            raise UserError(
                f"No honest score is possible: the model, its datastore or its prompt has seen all {len(self):,} "
                f"{word} examples, by their text, their group, or a near-copy with the same numerals{copied}. "
                f"Give {word} data that is apart from the {others} data. {advice}".strip()
            )


def protocol_scores(
    score: Callable[[np.ndarray], Mapping[str, float]], seen: np.ndarray, published: bool, always_both: bool = True
) -> dict[str, float]:
    """Return the scores of the unseen rows, `seen/count`, and the scores of all rows under `all/`.

    Of a published test set it is the other way round: the main scores are of all rows, and the others under `unseen/`.
    Without `always_both`, the second set is left out where it would equal the first.
    """
    whole = dict(score(np.arange(len(seen))))
    unseen = {"count": 0} if seen.all() else dict(score(np.flatnonzero(~seen))) if seen.any() else whole
    main, prefix, beside = (whole, "unseen", unseen) if published else (unseen, "all", whole)
    others = {f"{prefix}/{name}": value for name, value in beside.items() if always_both or seen.any()}
    return main | {"seen/count": int(seen.sum())} | others


def my_share(batches: list[np.ndarray]) -> list[np.ndarray]:
    """This process's batches. It gets an empty one rather than none, or Lightning would skip its hooks."""
    return batches[distributed.rank() :: distributed.world_size()] or [np.empty(0, np.int64)]


@dataclass
class ScoringBatches:
    """A split in batches of similar length. Processes take whole batches in turn.

    The longest comes first, so that a lack of memory shows at once. The others follow in a fixed random order, so that
    a Trainer that limits the batches does not score the longest examples alone.
    """

    split: Split
    max_tokens: int
    rows: np.ndarray | None = None  # all by default
    done: np.ndarray | None = None  # [N] bool: batches that hold only such rows are left out
    data: Any = None  # the DataModule, for an evaluator that needs its other splits

    @cached_property
    def _batches(self) -> list[np.ndarray]:
        rows = np.arange(len(self.split)) if self.rows is None else self.rows
        mine = my_share(self.split.tokens.runs(self.split.tokens.by_length(rows), self.max_tokens))
        mine[1:] = [mine[1 + at] for at in np.random.default_rng(0).permutation(len(mine) - 1)]
        return [rows for rows in mine if self.done is None or not self.done[rows].all()] or [mine[0][:0]]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.split.batch, self._batches)


@dataclass
class Step:
    """This process's part of one optimiser step, in forward passes that each fit in memory."""

    parts: list[Batch]
    rows: np.ndarray  # the examples of the step, on all processes together
    idle: bool  # there were fewer examples than processes: this one only joins the gradient exchange

    def to(self, device: torch.device, non_blocking: bool = True) -> "Step":
        return replace(self, parts=[part.to(device) for part in self.parts])


@dataclass
class TrainingSteps:
    """What a batch holds depends only on the seed and on its place, which the Trainer keeps in its checkpoints."""

    split: Split
    batch_size: int
    max_tokens: int
    seed: int
    place: Callable[[], tuple[int, int]]  # the epoch, and how many of its batches are done

    def __len__(self) -> int:
        return -(-len(self.split) // self.batch_size)

    def state_dict(self) -> dict:
        """Having this tells Lightning that the batches resume in the middle of an epoch."""
        return {}

    def load_state_dict(self, state: dict) -> None:
        pass

    def __iter__(self) -> Iterator[Step]:
        epoch, first = self.place()  # at the first batch, when the Trainer has been restored
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.split))
        for start in range(first * self.batch_size, len(order), self.batch_size):
            rows = self.split.tokens.by_length(order[start : start + self.batch_size])
            mine = rows[distributed.rank() :: distributed.world_size()]
            runs = self.split.tokens.runs(mine if len(mine) else rows[-1:], self.max_tokens)
            yield Step([self.split.batch(run) for run in runs], rows, idle=not len(mine))
