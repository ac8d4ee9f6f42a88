"""A transformers model with the methods of its source around it, and their weights in a file of their own."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import nn

from numeracy.encoder.cloze import Cloze
from numeracy.encoder.decoder import Decoder
from numeracy.encoder.embeddings.placing import Placed
from numeracy.encoder.framing import is_causal, mask_of
from numeracy.encoder.heads.base import Headed
from numeracy.encoder.infilling import Infiller
from numeracy.encoder.methods import CLOZE, PROMPTED, Methods
from numeracy.encoder.packed import PackedEncoder, can_pack
from numeracy.encoder.plain import Encoder
from numeracy.encoder.prompted import Prompted
from numeracy.encoder.source import NUMBERS, ModelSource
from numeracy.encoder.vocabulary import listed_values
from numeracy.errors import UserError
from numeracy.text.notations import Placeholder, get_notation


def assemble(model: Any, tokenizer: Any, methods: Methods, fast: bool, labels: list[str] | None) -> Encoder:
    """A classifier of `labels`, or without them a model that fills a mask. An embedding or a head starts afresh."""
    if methods.code != methods.users_code():
        raise UserError("The code of the model's number embedding or head has changed. Restore it, or train again.")
    embedding, head = methods.embedding_class(), methods.head_class() if labels is None else None
    causal = is_causal(tokenizer)
    values = listed_values(methods.values) if labels is None and (head or causal) else []
    encoder: Encoder
    if not causal:
        encoder = (PackedEncoder if fast and can_pack(model) else Encoder)(model)
    elif labels is not None and methods.answers == PROMPTED:
        encoder = Prompted(model, tokenizer, methods, labels)
    elif not head and (labels is None or methods.answers == CLOZE):
        encoder = Infiller(model, tokenizer, get_notation(methods.notation), values)
    else:
        encoder = Decoder(model)
    if embedding:
        ids = [tokenizer.convert_tokens_to_ids(Placeholder.tokens[0]), mask_of(tokenizer), tokenizer.sep_token_id]
        encoder.numbers = Placed(embedding(model.get_input_embeddings().embedding_dim), ids)
    if head:
        encoder = Headed(encoder, head(model.config.hidden_size, values))
    elif labels and methods.answers == CLOZE:
        encoder = Cloze(encoder, tokenizer, labels)
    if embedding or type(encoder) not in (Encoder, PackedEncoder):
        encoder.built_with = replace(methods), tokenizer
    return encoder.train()  # `from_pretrained` returns eval mode, and Lightning would leave it so: no dropout


def restored(model: Any, source: ModelSource, fast: bool, labels: list[str] | None = None) -> Encoder:
    """With the source's methods. A part that its saved model had, and of the same kind, gets its weights back."""
    encoder = assemble(model, source.tokenizer, source.methods, fast, labels)
    saved, path = Methods(**source.card.methods) if source.card else Methods(), Path(source.name) / NUMBERS
    parts = nn.ModuleDict(
        {name: p for name, p in encoder.number_parts().items() if getattr(saved, name) == getattr(source.methods, name)}
    )
    if wanted := parts.state_dict():
        try:
            tensors = load_file(path)
            parts.load_state_dict({name: tensors[name] for name in wanted})
        except Exception as error:  # safetensors has its own kinds
            raise UserError(f"{path} is missing or does not fit ({error}). Restore it, or train again.") from error
    return encoder


def save_numbers(encoder: Encoder, folder: Path) -> None:
    """xVal has no weights, and so no file."""
    if tensors := nn.ModuleDict(encoder.number_parts()).state_dict():
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, folder / NUMBERS)
