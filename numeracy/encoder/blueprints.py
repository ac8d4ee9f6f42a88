"""An encoder and a tokenizer as plain values, so that a Lightning checkpoint is enough to build them again."""

import json
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from numeracy.encoder.adapters import add_lora
from numeracy.encoder.packed import PackedEncoder
from numeracy.encoder.plain import Encoder
from numeracy.errors import UserError

KEY, FORMAT = "numeracy", 1


def of_encoder(encoder: Encoder) -> dict[str, Any]:
    model = next(part for part in encoder.modules() if isinstance(part, transformers.PreTrainedModel))
    return {
        "format": FORMAT,
        "class": type(model).__name__,
        "config": model.config.to_json_string(use_diff=False),
        "fast": isinstance(encoder, PackedEncoder),
        "lora": encoder.lora,
    }


def of_tokenizer(tokenizer: Any) -> dict[str, Any]:
    names = {"model_input_names": list(tokenizer.model_input_names)}
    return {"backend": tokenizer.backend_tokenizer.to_str(), "options": names, "mask": tokenizer.mask_token}


def tokenizer_from(blueprint: dict[str, Any]) -> Any:
    backend = Tokenizer.from_str(blueprint["backend"])
    mask = {token.content: token for token in backend.get_added_tokens_decoder().values()}.get(blueprint["mask"])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, mask_token=mask, **blueprint["options"])


def rebuild(checkpoint: Any) -> tuple[Encoder, Any]:
    """The encoder, with random weights, and the tokenizer if the module kept one."""
    blueprint = torch.load(checkpoint, "cpu", weights_only=True, mmap=True).get(KEY, {})
    if blueprint.get("format") != FORMAT or not hasattr(transformers, blueprint["class"]):
        raise UserError(f"This release cannot build the model of {checkpoint} from it alone. Pass encoder= as well.")
    kind = getattr(transformers, blueprint["class"])
    model = kind(kind.config_class.from_dict(json.loads(blueprint["config"])))
    encoder = (PackedEncoder if blueprint["fast"] else Encoder)(model)
    if blueprint["lora"]:
        add_lora(encoder, blueprint["lora"])
    return encoder, tokenizer_from(blueprint["tokenizer"]) if "tokenizer" in blueprint else None
