"""The answers of a model that writes them, here or on a server."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import torch

from numeracy.encoder.description import notation_fingerprint
from numeracy.encoder.saved import saved_module
from numeracy.encoder.served import Served
from numeracy.encoder.weights import load_generator
from numeracy.errors import UserError
from numeracy.predicting.model import SavedModel
from numeracy.system.plugins import is_import_path
from numeracy.text.examples import Example
from numeracy.text.prompts import Reply

AT_ONCE = 32


class Replies:
    def __init__(self, model: SavedModel) -> None:
        saved, config, self.model = model.description, model.folder.config(), model
        wording = {name: value for name, value in config.get("prompt", {}).items() if name in saved.prompt}
        description = replace(saved, prompt=saved.prompt | wording, notation=config["notation"])
        self.writer: Any
        if saved.served:
            self.writer = Served(description)
        elif saved.module:
            module = saved_module(saved).build(model.source, description=description, **saved.module_options)
            self.writer = module.encoder.eval().to(model.device)
        else:
            self.writer = load_generator(model.source, description).encoder.eval().to(model.device)
        notation = self.writer.prompter.questions.notation
        if is_import_path(saved.notation) and saved.reframed != notation_fingerprint(notation):
            raise UserError(f"The notation {saved.notation} changed since {model.folder.path} was made. Restore it.")

    def require_room(self, examples: Sequence[Example]) -> None:
        self.writer.prompter.prompts(examples)

    def predict(self, examples: Sequence[Example], coverage: float = 0) -> Iterator[dict[str, Any]]:
        prompter, device, half = self.writer.prompter, self.model.device, self.model.half
        for some in (examples[start : start + AT_ONCE] for start in range(0, len(examples), AT_ONCE)):
            prompts, replies = prompter.prompts(some), dict[str, Reply]()
            with torch.no_grad(), torch.autocast(device.type, half, enabled=half is not None):
                self.writer.write(prompts, lambda reply, into=replies: into.update({reply.prompt: reply}))
            for example, reply in zip(some, (replies[prompt.text] for prompt in prompts), strict=True):
                text = f"{example.text}\n{example.pair}".rstrip("\n")
                yield {"text": text, **reply._asdict(), "prediction": prompter.questions.read(example, reply)}

    def checker(self) -> NoReturn:
        raise UserError(f"Checking needs a run of task=mnp, and this is one of task={self.model.task.name}.")
