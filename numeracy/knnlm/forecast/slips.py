"""How much likelier a written number is to be a slip than to be meant."""

from typing import NamedTuple

import numpy as np

from numeracy.knnlm.forecast import scale
from numeracy.knnlm.forecast.belief import Belief

# The shares of mistakes by kind. They are assumptions, not measurements; the threshold is what is calibrated.
POWERS = {1: 0.25, -1: 0.25, 2: 0.04, -2: 0.04, 3: 0.03, -3: 0.03}
SWAPPED, SIGN, OTHER = 0.02, 0.05, 0.25
FLOOR = 1e-30


class Verdict(NamedTuple):
    suspicion: float  # the log-likelihood ratio of a mistake to none
    slip: str | None  # the likeliest kind, unless that is any other number
    meant: float | None


def judge(belief: Belief, number: float) -> Verdict:
    slips = _slips(number)
    chances = belief.probability(np.array([number, *(meant for meant, _, _ in slips)]))
    weighted = chances[1:] * [share for _, share, _ in slips]
    other = OTHER * scale.share_of_bin(np.array([number]))[0] / scale.BINS
    suspicion = float(np.log(weighted.sum() + other) - np.log(chances[0] + FLOOR))
    if not slips or weighted.max() <= max(other, chances[0] * OTHER):
        return Verdict(suspicion, None, None)
    meant, _, name = slips[int(weighted.argmax())]
    return Verdict(suspicion, name, meant)


def shifted(number: float, power: int) -> float:
    """`number` times a power of ten, with the same digits."""
    return float(np.clip(float(f"{number * 10.0**power:.15g}"), -1e300, 1e300))


def _slips(number: float) -> list[tuple[float, float, str]]:
    """What may have been meant, how common that slip is, and its name."""
    if number == 0:
        return []
    slips = [(-number, SIGN, "the wrong sign")]
    for power, share in POWERS.items():
        meant = shifted(number, -power)
        name = f"{10 ** abs(power):,} times too {'large' if power > 0 else 'small'}"
        slips.append((meant, share, f"a lost decimal point: {name}" if number % 1 == 0 and meant % 1 else name))
    written = scale.as_numeral(number)
    for at in range(min(len(written), 16) - 1):
        pair = written[at : at + 2]
        swapped = written[:at] + pair[::-1] + written[at + 2 :]
        if pair.isdigit() and swapped != written and scale.as_numeral(float(swapped)) == swapped:
            slips.append((float(swapped), SWAPPED, "two digits swapped"))
    return slips
