"""A sentence with "respectively" as the several that it stands for."""

from dataclasses import replace

from numeracy.checking.quantities import Sentence


def strands_of(sentence: Sentence) -> list[Sentence]:
    """`rose 5% and 8% to 21 and 27, respectively` gives `rose 5% to 21` and `rose 8% to 27`."""
    if "respectively" not in sentence.text:
        return []
    lists = sentence.lists
    if len(lists) < 3 or len(lists[0]) < 2 or len(set(map(len, lists))) > 1:
        return []
    strands = [
        [replace(own[n], before=_plain(own[0].before), after=_plain(own[-1].after)) for own in lists]
        for n in range(len(lists[0]))
    ]
    return [replace(sentence, text=_plain(sentence.text), quantities=strand, previous=[]) for strand in strands]


def _plain(words: str) -> str:
    return words.replace(", respectively", "").replace(" respectively", "")
