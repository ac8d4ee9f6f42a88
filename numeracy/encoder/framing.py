"""What a decoder's tokenizer lacks: a start, a mark between the two texts of a pair, and a mask."""

from typing import Any

from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing

from numeracy.errors import UserError

CAUSAL = "for_decoder"  # an attribute that `ModelSource` gives such a tokenizer


def is_causal(tokenizer: Any) -> bool:
    return getattr(tokenizer, CAUSAL, False)


def mask_of(tokenizer: Any) -> int | None:
    """A decoder's is the end of text, which no passage's own tokens hold."""
    return tokenizer.eos_token_id if is_causal(tokenizer) else tokenizer.mask_token_id


def framed(tokenizer: Any) -> Tokenizer:
    """A copy of the backend, to which special tokens are plain text. A decoder's ends each text with a line break."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True
    if is_causal(tokenizer):
        if (end := tokenizer.eos_token_id) is None:
            raise UserError(f"The tokenizer of {tokenizer.name_or_path} has no eos_token. Give it one.")
        start = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        marks = [("start", start), ("line", [end, *backend.encode("\n", add_special_tokens=False).ids][-1])]
        backend.post_processor = TemplateProcessing("start $A line", "start $A line $B:1 line:1", marks)
    return backend
