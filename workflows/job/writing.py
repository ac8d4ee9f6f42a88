"""The job of a model that writes its answers, here or on a server."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from numeracy.configs.keys import changed, task_of
from numeracy.configs.schema import Config, PromptConfig
from numeracy.datamodules.base import SPLITS
from numeracy.datamodules.batching import Split
from numeracy.encoder.description import NONE, WRITES, Description, notation_fingerprint
from numeracy.encoder.generator import input_limit
from numeracy.encoder.prompter import Prompter
from numeracy.encoder.served import Connection
from numeracy.encoder.source import ModelSource
from numeracy.encoder.tokens import Tokens
from numeracy.errors import UserError
from numeracy.lightning_modules import Writer
from numeracy.runs import RunFolder
from numeracy.system.storage import fingerprint
from numeracy.system.terminal import warn
from numeracy.tasks import TASKS, Task
from numeracy.text.answers import answer_of
from numeracy.text.examples import Example, hash_text
from numeracy.text.prompts import Asking, Reply
from numeracy.text.written import read_number
from numeracy.workflows.job.base import Job
from numeracy.workflows.job.classes import ClassifierJob
from numeracy.workflows.job.perturbed import Answer

WRITTEN_AT_ONCE = 32_768  # tokens of prompts and of the room for their answers, unless data.max_tokens says
ASKED_AT_ONCE = 16  # questions in a batch, for each request that may be under way
UNANSWERED, NO_TOKEN = "unanswered", -1


def can_be_written(task: Task) -> bool:
    return task.trainable and answer_of(task).may_be_written


def with_way_to_answer(config: Config, source: ModelSource, trains: bool) -> Config:
    """Settle `prompt.write` by the model, and tell a model that cannot do the task which tasks it can."""
    task, label, prompt = task_of(config), config.model.label, config.prompt
    is_worded = replace(prompt, write=None) != PromptConfig()
    if source.only_writes and (not can_be_written(task) or prompt.write is False):
        fitting = "|".join(name for name, other in TASKS.items() if can_be_written(other))
        raise UserError(f"{label} can only write its answers. It can do task={fitting}.")
    if (is_worded or prompt.write) and (not can_be_written(task) or prompt.write is False):
        raise UserError("The prompt.* settings are for a model that writes, and here it does not. Drop them.")
    has_no_other_way = source.description.answers == WRITES or not source.saved
    chats = source.is_decoder and source.tokenizer.chat_template and has_no_other_way and not trains
    by_default = is_worded or source.only_writes or (chats and can_be_written(task))
    must_write = answer_of(task).must_be_written
    writes = must_write or (by_default if prompt.write is None else prompt.write)
    if writes and not (source.is_decoder or source.only_writes):
        fitting = "|".join(name for name, other in TASKS.items() if not answer_of(other).must_be_written)
        raise UserError(f"{label} is an encoder, and cannot write. It can do task={fitting}. Try model=smollm.")
    return changed(config, {"prompt.write": True if writes and not must_write else None})


@dataclass
class WritingJob(ClassifierJob):
    def __post_init__(self) -> None:
        at_once = self.config.data.max_tokens or WRITTEN_AT_ONCE
        self.data.scoring_tokens = 2 * ASKED_AT_ONCE * self.config.server.requests if self.is_served else at_once
        self.data.prompt_tokens = self._tokens

    @property
    def is_served(self) -> bool:
        return bool(self.config.model.server)

    @property
    def asking(self) -> Asking:
        settings = {name: value for name, value in vars(self.config.prompt).items() if name != "write"}
        return Asking(**settings, shots=self.config.shots)

    def describe(self, **parts: Any) -> Description:
        """A run that is scored again may be asked in other words."""
        prompt = asdict(self.asking)
        return replace(super().describe(prompt=prompt), prompt=prompt, notation=self.config.notation)

    @cached_property
    def prompter(self) -> Prompter:
        limit = 0 if self.is_served else input_limit(self.source.config, self.source.tokenizer)
        return Prompter(self.source.tokenizer, self.description, limit)

    def _tokens(self, name: str, examples: list[Example]) -> Tokens:
        """Return what batches are cut by, and the run is known by. Prompts that do not fit are refused here."""
        if name == "train" and self.trains:
            return Tokens.of([[*a, *b] for a, b in zip(*self.prompter.solved_prompts(examples), strict=True)])
        if name in ("train", "val") and name not in (*self.scored_splits, self.predicted_split):
            return Tokens.of([[NO_TOKEN]] * len(examples))  # these are never asked
        prompts = self.prompter.prompts(examples)
        if self.is_served:
            return Tokens.of([np.array([hash_text(p.text)], np.uint64).view(np.int32).tolist() for p in prompts])
        return Tokens.of([[*prompt.ids, *[NO_TOKEN] * self.asking.room] for prompt in prompts])

    def tokens_hash(self) -> str:
        """A run may be scored again in other words, so only an edited notation counts as a change under it."""
        return notation_fingerprint(self.data.notation)

    def contents(self) -> dict[str, str]:
        return super().contents() | {"prompts": super().tokens_hash()}

    def check_methods(self) -> None:
        Job.check_methods(self)
        model, source = self.config.model, self.source
        if model.frozen or model.number_embedding != NONE:
            raise UserError("A model that writes takes neither model.frozen nor a number embedding. Try model.lora=8.")
        if source.saved and source.saved.answers != WRITES and source.saved.labels and not self.trains:
            raise UserError(f"{model.label} was trained with a head, and not to write. Drop the prompt.* settings.")
        notation, sample = self.data.notation, "1234.5"
        if self.trains and not self.data.labels and read_number(notation(sample), notation) != sample:
            raise UserError(f"An answer in notation={self.config.notation} cannot be read back. Give it a `restore`.")
        if notation.tokens and not (self.trains or source.notation == self.config.notation):
            raise UserError(f"notation={self.config.notation} has new tokens, which a model must be trained to read.")

    def warn_of_lost_input(self) -> None:
        """No prompt is cut, but a tokenizer may have no token for a character."""
        tokenizer = self.source.tokenizer
        if tokenizer and tokenizer.unk_token_id not in (None, tokenizer.eos_token_id, tokenizer.bos_token_id):
            count = sum(int((self.data.split(name).tokens.ids == tokenizer.unk_token_id).sum()) for name in SPLITS)
            if count:
                warn(f"The model has no token for some characters, and reads {tokenizer.unk_token} {count:,} times.")

    @property
    def shots(self) -> list[Example]:
        return Writer.solved(self.data, self.asking)

    @property
    def scored_splits(self) -> list[str]:
        """Writing is dear, so without training the validation data is asked only if it is what counts."""
        return super().scored_splits[0 if self.trains else -1 :]

    def module_around(self, model: ModelSource, **options: Any) -> Any:
        options |= {"description": self.description, "connection": Connection(**vars(self.config.server))}
        return super().module_around(model, **options)

    def training_callbacks(self) -> list[Any]:
        return Job.training_callbacks(self)

    def evaluator(self) -> Any:
        module: Any = super().evaluator()
        module.journal = self.folder.cache / f"answers-{fingerprint(self.precision)[:8]}"
        return module

    def answer_in(self, line: dict[str, Any]) -> Answer:
        return super().answer_in(line | {"prediction": line["prediction"] or ""})

    def kept_outputs(self, evaluator: Any) -> dict[str, np.ndarray]:
        """Return each split's replies as UTF-8 JSON, since a NumPy file of objects would be a pickle."""
        return {
            name: np.frombuffer(json.dumps(list(own)).encode(), np.uint8) for name, own in evaluator.results.items()
        }

    def stored_outputs(self, fold: RunFolder, name: str) -> np.ndarray:
        return np.fromiter((Reply(*own) for own in json.loads(super().stored_outputs(fold, name).tobytes())), object)

    def details(self, evaluator: Any, splits: dict[str, Split]) -> dict[str, Any]:
        if not evaluator.labels:
            return {}
        return super().details(evaluator, splits) | {"labels": [*evaluator.labels, UNANSWERED], "written": True}
