"""A quiet terminal."""

import logging
import os
import warnings

import transformers
from huggingface_hub.utils import enable_progress_bars

from numeracy.system.terminal import notes


def quieten() -> None:
    """Hide the libraries' advice on choices that this project makes on purpose."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if notes.is_terminal and "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
        enable_progress_bars()  # those of downloads, which the line above also hides
    for name in ("pytorch_lightning", "lightning_fabric", "huggingface_hub", "faiss"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
