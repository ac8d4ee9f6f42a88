"""How numbers enter and leave a model, as plain values that are saved with it."""

from dataclasses import dataclass, field
from typing import Any

from numeracy.errors import UserError, did_you_mean
from numeracy.system.plugins import code_fingerprint, import_subclass, is_import_path, is_users

NONE, VOCABULARY = "none", "vocabulary"
# A classifier answers by its trained head, by the likelihood of each answer after a prompt, or at the mask.
TRAINED, PROMPTED, CLOZE = "head", "likelihood", "cloze"
EMBEDDINGS = {
    "xval": "xval.XVal",
    "fone": "fone.FoNE",
    "bits": "bits.Bits",
    "exponent": "exponent.Exponent",
    "significand": "significand.Significand",
}
HEADS = {"digits": "digits.Digits", "dexp": "dexp.DExp"}


@dataclass
class Methods:
    embedding: str = NONE
    head: str = VOCABULARY
    code: str = ""  # the fingerprint of those two, where they are the user's
    values: list[str] = field(default_factory=list)  # that a head or a decoder ranks, beside the usual ones
    notation: str = "original"  # in which a decoder writes its candidates and prompts
    answers: str = TRAINED
    wording: list[str] = field(default_factory=list)  # of each class after a prompt; a question has its options
    shots: list[list[str]] = field(default_factory=list)  # solved examples: text, pair and label

    def embedding_class(self) -> Any:
        return _named("model.number_embedding", self.embedding, NONE, EMBEDDINGS, "embeddings", "NumberEmbedding")

    def head_class(self) -> Any:
        return _named("mnp.head", self.head, VOCABULARY, HEADS, "heads", "NumberHead")

    def users_code(self) -> str:
        kinds = (self.embedding_class(), self.head_class())
        return "".join(code_fingerprint(kind) for kind in kinds if kind and is_users(kind))


def _named(key: str, name: str, plain: str, known: dict[str, str], package: str, base: str) -> Any:
    if name == plain:
        return None
    if name not in known and not is_import_path(name):
        raise UserError(
            f"Unknown {key} '{name}'.{did_you_mean(name, known)} Choose from {', '.join([plain, *known])}, "
            "or give the import path of your own."
        )
    package = f"numeracy.encoder.{package}"
    path = f"{package}.{known[name]}" if name in known else name
    return import_subclass(path, import_subclass(f"{package}.{base}", object, key), key)
