"""Whether a model is still as transformers built it, which is all that the fast path can run."""

from typing import Any

from torch import nn
from torch.nn.modules import module as global_state

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def layout_of(model: nn.Module) -> list[tuple[type, bool]]:
    return [(type(layer), None in layer._parameters.values()) for layer in model.modules()]


def change_to(model: Any, layout: list[tuple[type, bool]]) -> str:
    """What has been done to the model since it had this `layout_of`, or nothing."""
    if layout_of(model) != layout:
        return "an adapter or a replaced layer"
    # The fast path calls a classifier's linear layers as transformers does, so their hooks run.
    called = {layer for layer in getattr(model, "classifier", nn.Identity()).modules() if type(layer) is nn.Linear}
    for layer in model.modules():
        attributes = vars(layer)
        hooks = (hook for kind in _HOOKS if attributes[kind] for hook in attributes[kind].values())
        if "forward" in attributes or (layer not in called and not all(map(_is_transformers, hooks))):
            return f"a hook on its {type(layer).__name__}"
    return "a global hook" if any(getattr(global_state, f"_global{kind}") for kind in _HOOKS) else ""


def _is_transformers(hook: Any) -> bool:
    """It leaves its own in place once it has been asked for hidden states."""
    return getattr(hook, "__module__", "").startswith("transformers.")
