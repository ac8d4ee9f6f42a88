"""Whether the fast path computes what transformers does, on the device and in the precision of a run."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from numeracy.encoder.attention import product_dtype

FLOOR = 2e-3  # of the relative error that passes; TF32, which a user may have turned on, rounds about this much


def disagreement(model: nn.Module, ours: Callable[[], Tensor], theirs: Callable[[], Tensor], on: torch.device) -> str:
    """How the [T, H] states of `ours` differ from `theirs` by more than rounding, or nothing.

    Rounding grows with a model's depth and outliers. So the measure of it is how far transformers is from itself in
    fp32. This draws no random number, and leaves the model as it was.
    """
    dtype, modes = product_dtype(on), {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            with torch.autocast(on.type, enabled=False):
                exact = theirs()
            # Autocast would keep these casts of the weights, which have no gradient, for the training step.
            with torch.autocast(on.type, dtype, enabled=dtype is not None, cache_enabled=False):
                rounding = _error(theirs(), exact)
                try:
                    error = _error(ours(), exact)
                except torch.OutOfMemoryError:
                    raise
                except RuntimeError as failure:
                    return f"failed on its first batch ({str(failure).splitlines()[0]})"
    finally:
        for module, training in modes.items():
            module.training = training
    return "" if error <= 3 * rounding + FLOOR else f"differs from transformers by {error:.1%} on its first batch"


def _error(found: Tensor, exact: Tensor) -> float:
    return float((found.float() - exact).norm() / exact.norm())
