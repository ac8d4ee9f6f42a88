"""A run's model, run on examples without a Trainer."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from numeracy.encoder.description import FILE, Description
from numeracy.encoder.int8 import has_int8
from numeracy.encoder.packed import use_int8
from numeracy.encoder.plain import Encoder
from numeracy.encoder.saved import saved_encoder
from numeracy.encoder.served import ServedSource
from numeracy.encoder.source import ModelSource
from numeracy.encoder.tokenise import Tokeniser
from numeracy.encoder.tokens import Batch
from numeracy.errors import RunError, UserError
from numeracy.knnlm.saved import Saved
from numeracy.runs import RunFolder
from numeracy.system.hardware import fastest_dtype
from numeracy.system.terminal import warn
from numeracy.text.examples import Example
from numeracy.text.notations import get_notation
from numeracy.text.styles import Style

TOKENS = {"cpu": 2048, "cuda": 16384}  # in a forward pass
HALF = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


class SavedModel:
    """The model that a run scored, which may be another run's. The run's settings hold, not the model's own."""

    def __init__(self, run: RunFolder, device: torch.device, trust_remote_code: bool) -> None:
        self.folder, self.device = run, device
        self.calibration = Saved(run.calibration) if run.calibration.is_dir() else None
        if self.calibration:
            folder = self.calibration.model
        else:
            folder = (run if run.record_file.is_file() and run.model.is_dir() else RunFolder.trained(run.path)).model
        if (saved := Description.read(folder)) is None:
            raise UserError(f"{folder} has no {FILE}, so numeracy did not save it. Name a run folder that train wrote.")
        self.source = ModelSource(folder, None, trust_remote_code)
        if saved.served:
            self.source = ServedSource(saved.served["name"], saved.served["server"], folder)
        self.description, self.task, config = saved, saved.get_task(), run.config()
        self.half, self.fast = half_precision(run.record()["precision"], device), config["model"]["fast"]
        self.int8 = bool(config["model"].get("int8")) and has_int8(device)
        self.style = Style(**config["numerals"])
        self.notation, self.max_length = get_notation(config["notation"]), config["data"]["max_length"]

    @cached_property
    def tokeniser(self) -> Tokeniser:
        return Tokeniser(self.source.tokenizer, self.notation, min(self.max_length, self.source.max_length))

    def encoder(self, labels: list[str]) -> Encoder:
        """Load the classifier of `labels`, or without them the masked LM, to compute as the run did."""
        encoder = saved_encoder(self.source, labels, self.fast).eval().to(self.device)
        if self.int8:
            use_int8(encoder)
        return encoder

    def run(
        self,
        examples: Sequence[Example],
        step: Callable[[Batch], list[Tensor]],
        at_mask: bool = False,
        words: bool = False,
    ) -> list[np.ndarray]:
        """Return each of `step`'s tensors, for all the examples in their order."""
        tokens = self.tokeniser(examples, words)
        if not at_mask and tokens.cut.any():
            warn(f"{tokens.cut.sum():,} texts are cut to the model's {self.tokeniser.max_length} tokens.")
        runs = tokens.runs(tokens.by_length(np.arange(len(examples))), TOKENS.get(self.device.type, TOKENS["cpu"]))
        with torch.no_grad(), torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            parts = [step(tokens.batch(rows, None, at_mask, examples).to(self.device)) for rows in runs]
        order = np.argsort(np.concatenate(runs))
        arrays = [torch.cat(column).float().cpu().numpy()[order] for column in zip(*parts, strict=True)]
        if any(np.isnan(array).any() for array in arrays):
            raise RunError(f"The outputs of {self.source.name} are NaN. Train it again.")
        return arrays


def is_rounded(run: RunFolder) -> bool:
    """Return whether the run was scored in half precision or in int8."""
    return run.record()["precision"] in HALF or bool(run.config()["model"].get("int8"))


def half_precision(precision: str, device: torch.device) -> torch.dtype | None:
    """Return the run's half type if `device` has it, or None for fp32. An emulated one is several times slower."""
    native = (fastest_dtype(device), torch.float16 if device.type == "cuda" else None)
    return half if (half := HALF.get(precision)) in native else None
