"""How much likelier a written number is to be a slip than to be meant."""

from typing import NamedTuple

import numpy as np

from numeracy.knnlm import scale
from numeracy.knnlm.belief import Belief
from numeracy.text.numerals import EXACT, canonical, value_of

# The shares of mistakes by kind. They are assumptions, not measurements; the threshold is what is calibrated.
POWERS = {1: 0.25, -1: 0.25, 2: 0.04, -2: 0.04, 3: 0.03, -3: 0.03}
SWAPPED, SIGN, OTHER = 0.02, 0.05, 0.25
FLOOR, SWAPPABLE = 1e-30, 40  # a probability; characters


class Verdict(NamedTuple):
    suspicion: float  # the log-likelihood ratio of a mistake to none
    slip: str | None  # the likeliest kind, unless that is any other number
    meant: str | None


def judge(belief: Belief, numeral: str) -> Verdict:
    slips = _slips(numeral := canonical(numeral))
    chances = belief.probability([numeral, *(meant for meant, _, _ in slips)])
    weighted = chances[1:] * [share for _, share, _ in slips]
    other = OTHER * scale.share_of_bin(scale.as_numbers([numeral]))[0] / scale.BINS
    suspicion = float(np.log(weighted.sum() + other) - np.log(chances[0] + FLOOR))
    if not slips or weighted.max() <= max(other, chances[0] * OTHER):
        return Verdict(suspicion, None, None)
    meant, _, name = slips[int(weighted.argmax())]
    return Verdict(suspicion, name, meant)


def shifted(numeral: str, power: int) -> str:
    """`numeral` times a power of ten."""
    return canonical(f"{EXACT.scaleb(value_of(numeral), power):f}")


def negated(numeral: str) -> str:
    return canonical(f"{value_of(numeral).copy_negate():f}")


def _slips(numeral: str) -> list[tuple[str, float, str]]:
    """What may have been meant, how common that slip is, and its name."""
    if numeral == "0":
        return []
    slips = [(negated(numeral), SIGN, "the wrong sign")]
    for power, share in POWERS.items():
        meant = shifted(numeral, -power)
        name = f"{10 ** abs(power):,} times too {'large' if power > 0 else 'small'}"
        slips.append((meant, share, f"a lost decimal point: {name}" if "." in meant and "." not in numeral else name))
    for at in range(min(len(numeral), SWAPPABLE) - 1):
        pair = numeral[at : at + 2]
        swapped = numeral[:at] + pair[::-1] + numeral[at + 2 :]
        if pair.isdigit() and swapped != numeral and canonical(swapped) == swapped:
            slips.append((swapped, SWAPPED, "two digits swapped"))
    return slips
