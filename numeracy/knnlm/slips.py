"""How much likelier a written number is to be a slip than to be meant."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from numeracy.knnlm import scale
from numeracy.knnlm.belief import Belief
from numeracy.text.numerals import EXACT, canonical, value_of

# The shares of mistakes by kind. They are assumptions, not measurements; the threshold is what is calibrated.
POWERS = {1: 0.25, -1: 0.25, 2: 0.04, -2: 0.04, 3: 0.03, -3: 0.03}
SWAPPED, SIGN, OTHER = 0.02, 0.05, 0.25
FLOOR, SWAPPABLE = 1e-30, 40  # a probability; characters
Slip = tuple[str, float, str]  # what may have been meant, how common that slip is, and its name


class Verdict(NamedTuple):
    suspicion: float  # the log-likelihood ratio of a mistake to none
    slip: str | None  # the likeliest kind, unless that is any other number
    meant: str | None


def judge(belief: Belief, numeral: str) -> Verdict:
    return judge_all(belief, [numeral])[0]


def judge_all(belief: Belief, numerals: Sequence[str]) -> list[Verdict]:
    """Of each as the numeral that is written in the belief's place."""
    slips = [_slips(canonical(numeral)) for numeral in numerals]
    asked = [[canonical(numeral), *(slip[0] for slip in own)] for numeral, own in zip(numerals, slips, strict=True)]
    chances = np.split(belief.probability(list(chain(*asked))), list(accumulate(map(len, asked))))
    return list(map(_verdict, slips, chances, OTHER * scale.share_of_bin(scale.as_numbers(numerals)) / scale.BINS))


def _verdict(slips: list[Slip], chances: np.ndarray, other: float) -> Verdict:
    """`chances` are those of the written numeral, and then of what each slip would have come from."""
    weighted = chances[1:] * [share for _, share, _ in slips]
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


def planted(numeral: str) -> dict[str, str]:
    """The numeral after each kind of slip that can befall it, to measure how many are caught."""
    if (right := canonical(numeral)) == "0":
        return {}
    slips = {kind: shifted(right, power) for kind, power in (("x10", 1), ("div10", -1), ("x1000", 3), ("div1000", -3))}
    if "." in numeral:
        slips["lost_point"] = canonical(numeral.replace(".", ""))
    if swaps := _swaps(right):
        slips["swapped"] = swaps[0]
    return slips


def _swaps(numeral: str) -> list[str]:
    pairs = ((at, numeral[at : at + 2]) for at in range(min(len(numeral), SWAPPABLE) - 1))
    swaps = (numeral[:at] + pair[::-1] + numeral[at + 2 :] for at, pair in pairs if pair.isdigit())
    return [swapped for swapped in swaps if swapped != numeral and canonical(swapped) == swapped]


@lru_cache(4096)
def _slips(numeral: str) -> list[Slip]:
    if numeral == "0":
        return []
    slips = [(negated(numeral), SIGN, "the wrong sign")]
    for power, share in POWERS.items():
        meant = shifted(numeral, -power)
        name = f"{10 ** abs(power):,} times too {'large' if power > 0 else 'small'}"
        slips.append((meant, share, f"a lost decimal point: {name}" if "." in meant and "." not in numeral else name))
    return slips + [(swapped, SWAPPED, "two digits swapped") for swapped in _swaps(numeral)]
