"""From text to tokens, and from tokens to logits and keys."""
