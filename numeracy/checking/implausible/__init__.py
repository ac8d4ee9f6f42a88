"""`implausible` findings with no run: a small pretrained decoder says whether another size would fit better."""

from numeracy.checking.implausible.detector import Implausible

__all__ = ["Implausible"]
