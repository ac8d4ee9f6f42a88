"""A saved model as its run scored it: with the user's module around it, if it was trained with one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from numeracy.encoder.plain import Encoder
from numeracy.encoder.source import ADDITIONS, Card, ModelSource
from numeracy.encoder.tokens import Batch
from numeracy.encoder.weights import load_classifier, load_masked_lm
from numeracy.encoder.windows import MASK
from numeracy.errors import UserError
from numeracy.system.plugins import code_fingerprint, import_object, path_of
from numeracy.system.terminal import note


def saved_encoder(source: ModelSource, labels: list[str], fast: bool = True) -> Encoder:
    """A classifier of `labels`, or without them a masked LM."""
    if (card := source.card) and card.module and card.labels == labels:
        return _Served(saved_module(card).build(source, labels, new_head=False, fast=fast, **card.module_options))
    return (load_classifier(source, labels, False, fast) if labels else load_masked_lm(source, fast)).encoder


def saved_module(card: Card) -> Any:
    """The class that the model was trained in. Its weights mean nothing in another."""
    module = import_object(card.module, "module")
    if code_fingerprint(module) != card.code:
        raise UserError(
            f"The code of {card.module} changed since this model was trained in it. Restore it, or train again."
        )
    return module


def restore_additions(module: nn.Module, source: ModelSource, labels: list[str]) -> None:
    """Load the tensors that a module has beyond the model's. A merged adapter has none, and starts afresh."""
    if not (card := source.card) or not (path := Path(source.name) / ADDITIONS).is_file():
        return
    if (card.module, card.labels) != (path_of(type(module)), labels):
        return note(f"The model's own weights are used, without those that {card.module} added to it.")
    try:
        unused = module.load_state_dict(load_file(path), strict=False).unexpected_keys
    except RuntimeError as error:
        raise UserError(f"{card.module} no longer fits the weights in {path}: {error}") from error
    if unused:
        raise UserError(f"{card.module} must make {unused[0]} in its constructor, so that {path} can be loaded.")


class _Served(Encoder):
    """Answers with a module's own `outputs`, which is what its training was judged by."""

    def __init__(self, module: Any) -> None:
        super().__init__(module.encoder.model)
        self.module = module

    def classify(self, batch: Batch) -> Tensor:
        return self.module.outputs(batch)

    def keys(
        self, batch: Batch, layer: int, windows: Sequence[str] = (MASK,), token_ids: Tensor | None = None
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """Each value's probability is shared among its tokens, which the vocabulary then adds up again."""
        keys, _ = self.module.encoder.keys(batch, layer, windows)
        if token_ids is None:
            return keys, None
        values = self.module.value_of_token
        return keys, self.module.outputs(batch).to(values.device)[:, values] - torch.bincount(values)[values].log()
