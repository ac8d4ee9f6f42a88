"""A layer's six linear maps, in the form that runs fastest: query, key, value, and three after attention.

The last but one, which widens the states, comes with its GELU.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Linear = Callable[[Tensor], Tensor]


def apart(maps: Sequence[Linear]) -> list[Linear]:
    *before, widen, narrow = maps
    return [*before, lambda x: F.gelu(widen(x)), narrow]


def joined(modules: Sequence[nn.Linear], dtype: torch.dtype) -> list[Linear]:
    """Four maps, of which the first gives query, key and value side by side. Gradients reach the modules' weights.

    All are cast at once, in two operations where autocast takes twelve. It is done a layer at a time, so that DDP
    exchanges a layer's gradients while those of the layer below are computed.
    """
    widths = [sum(module.out_features for module in modules[:3]), *(module.out_features for module in modules[3:])]
    sizes = [width * module.in_features for width, module in zip(widths, modules[2:], strict=True)]
    flat = torch.cat([module.weight.flatten() for module in modules] + [module.bias for module in modules])
    parts = flat.to(dtype).split(sizes + widths)
    pairs = zip(parts[:4], parts[4:], strict=True)
    return apart([partial(F.linear, weight=weight.view(len(bias), -1), bias=bias) for weight, bias in pairs])


class Prepared(dict[nn.Linear, tuple[tuple, list[Linear]]]):
    """For scoring, the maps of each layer are made once for all batches, and again if its weights change."""

    def joined(self, modules: Sequence[nn.Linear], dtype: torch.dtype) -> list[Linear]:
        return self._once(joined, modules, dtype)

    def apart(self, modules: Sequence[nn.Linear], dtype: torch.dtype) -> list[Linear]:
        return self._once(_laid_out, modules, dtype)

    def _once(self, make: Callable, modules: Sequence[nn.Linear], dtype: torch.dtype) -> list[Linear]:
        parts = [part for module in modules for part in (module.weight, module.bias)]
        stamp = (make, dtype, *((part.data_ptr(), 0 if part.is_inference() else part._version) for part in parts))
        if modules[0] not in self or self[modules[0]][0] != stamp:
            self[modules[0]] = stamp, make(modules, dtype)
        return self[modules[0]][1]


def _laid_out(modules: Sequence[nn.Linear], dtype: torch.dtype) -> list[Linear]:
    """For a CPU: cast, and in oneDNN's own layout."""
    cast = [(module.weight.detach().to(dtype), module.bias.detach().to(dtype)) for module in modules]
    if not _onednn_multiplies(dtype):
        return apart([partial(F.linear, weight=weight, bias=bias) for weight, bias in cast])
    return [
        partial(_onednn, torch.ops.mkldnn._reorder_linear_weight(weight, 1024), bias, "gelu" if index == 4 else "none")
        for index, (weight, bias) in enumerate(cast)
    ]


def _onednn(weight: Tensor, bias: Tensor, activation: str, x: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "none")


def _onednn_multiplies(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
