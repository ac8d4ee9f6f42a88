"""The leak audit of Chen et al., Appendix A: training instances that recur in evaluation."""

from collections.abc import Iterator, Mapping, Sequence

from numeracy.text.examples import Example, hash_text
from numeracy.text.numerals import NUMERAL

REACH = 400  # characters on each side of a mask that make up its instance


def _inputs(examples: Sequence[Example], without_numerals: bool) -> Iterator[int]:
    for example in examples:
        text = f"{example.masked(reach=REACH)}\0{example.pair}"
        yield hash_text(NUMERAL.sub("", text) if without_numerals else text)


def without_repeats(train: Sequence[Example], evaluation: Sequence[Example]) -> list[Example]:
    repeated = set(_inputs(evaluation, False))
    return [example for example, key in zip(train, _inputs(train, False), strict=True) if key not in repeated]


def audit(splits: Mapping[str, Sequence[Example]]) -> dict[str, float]:
    """Count the training instances that recur, `exact`ly or as `twins`: the same but for their numerals.

    `in_evaluation` looks at validation and test, and `in_test` at test alone. Of the latter,
    `same_label` have the label of their first match.
    """
    counts: dict[str, float] = {"audit/train_count": len(splits["train"])}
    for kind, without_numerals in (("exact", False), ("twins", True)):
        validation = set(_inputs(splits["val"], without_numerals))
        test: dict[int, str] = {}
        for key, example in zip(_inputs(splits["test"], without_numerals), splits["test"], strict=True):
            test.setdefault(key, example.label)
        in_evaluation = in_test = same_label = 0
        for key, example in zip(_inputs(splits["train"], without_numerals), splits["train"], strict=True):
            in_evaluation += key in validation or key in test
            in_test += key in test
            same_label += test.get(key) == example.label
        counts |= {
            f"audit/{kind}/in_evaluation": in_evaluation,
            f"audit/{kind}/in_test": in_test,
            f"audit/{kind}/same_label": same_label,
        }
    return with_agreement(counts) if splits["test"] and splits["test"][0].label else counts


def with_agreement(counts: Mapping[str, float]) -> dict[str, float]:
    """Add the share of matches in the test set whose labels agree, where there are any."""
    shares = {
        f"audit/{kind}/agreement": counts[f"audit/{kind}/same_label"] / counts[f"audit/{kind}/in_test"]
        for kind in ("exact", "twins")
        if counts[f"audit/{kind}/in_test"]
    }
    return {**counts, **shares}
