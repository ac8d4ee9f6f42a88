"""LoRA, through peft."""

from typing import Any

from torch import nn

from numeracy.encoder.plain import Encoder


def add_lora(encoder: Encoder, rank: int, new_tokens: bool = False) -> None:
    """Adapt every linear layer of the backbone, and freeze the rest of it. New tokens keep the embeddings trainable."""
    import peft

    model = encoder.model
    inside, pooler = f"{model.base_model_prefix}.", f"{model.base_model_prefix}.pooler."
    adapted = [
        name
        for name, layer in model.named_modules()
        if type(layer).__name__ in ("Linear", "Conv1D") and name.startswith(inside) and not name.startswith(pooler)
    ]
    heads = [
        parameter
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and (name.startswith(pooler) or not name.startswith(inside))
    ]
    transposed = any(type(layer).__name__ == "Conv1D" for layer in model.modules())  # as GPT-2's weights are
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=adapted, fan_in_fan_out=transposed)
    peft.inject_adapter_in_model(config, model)
    for parameter in [*heads, *(model.get_input_embeddings().parameters() if new_tokens else ())]:
        parameter.requires_grad_(True)
    encoder.lora = rank


def merge_adapters(model: Any) -> None:
    """Fold peft's layers, whoever added them, into the model's own, so that transformers alone gives its answers."""
    for name, layer in reversed(list(model.named_modules())):
        if hasattr(layer, "base_layer") and hasattr(layer, "merge"):
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())
        elif isinstance(getattr(layer, "modules_to_save", None), nn.ModuleDict):  # a trained copy of a head
            layer.original_module.load_state_dict(layer.modules_to_save[layer.active_adapters[0]].state_dict())
            model.set_submodule(name, layer.original_module)
