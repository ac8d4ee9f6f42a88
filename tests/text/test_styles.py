"""Numerals as people write them."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from numeracy import Style, UserError, find_numerals
from tests.conftest import metrics_of, predictions_of
from tests.layouts import write

ALL = Style(words=True, scales=True, signs=True)
NOISE = st.lists(st.sampled_from([*"0123456789.,- $kM", "two ", "hundred ", "million ", "minus ", "and "])).map("".join)


def read(style, text):
    return [(found.text, str(found.value)) for found in style.find(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two cats and Twenty-One dogs", [("two", "2"), ("Twenty-One", "21")]),
        ("two hundred and five thousand", [("two hundred and five thousand", "205000")]),
        ("between two thousand and three thousand", [("two thousand", "2000"), ("three thousand", "3000")]),
        ("a dozen eggs, three point five kg", [("a dozen", "12"), ("three point five", "3.5")]),
        ("no one knows; one of them; the twenty-first; two thirds; someone", []),
        ("3.5 million, 40k, $2.5bn", [("3.5 million", "3500000"), ("40k", "40000"), ("2.5bn", "2500000000")]),
        ("a 5m wall for $5m, 40km, a 401k", [("5", "5"), ("5m", "5000000"), ("40", "40"), ("401", "401")]),
        ("fell to -4, or −$2.50", [("-4", "-4"), ("−$2.50", "-2.50")]),
        ("pages 3-4, a COVID-19 test", [("3", "3"), ("4", "4"), ("19", "19")]),
        ("minus five is not five minus two", [("minus five", "-5"), ("five", "5"), ("two", "2")]),
    ],
)
def test_words_scales_and_signs(text, expected):
    assert read(ALL, text) == expected


def test_each_option_reads_its_own_kind_only():
    text = "two, 3 million, -4"
    values = {name: [v for _, v in read(Style(**{name: True}), text)] for name in ("words", "scales", "signs")}
    assert values == {"words": ["2", "3", "4"], "scales": ["3000000", "4"], "signs": ["3", "-4"]}
    assert read(Style(locale="en_IN"), "12,34,567.5") == [("12,34,567.5", "1234567.5")]


MARKS = {"en": ",.", "de": ".,", "pt-BR": ".,", "fr": "\u202f,", "ru": " ,", "de_CH": "'."}


@given(st.sampled_from(sorted(MARKS)), st.decimals(0, 10**12, places=3))
def test_what_a_locale_writes_is_read_back(locale, value):
    written = f"{value:,f}".translate(str.maketrans(",.", MARKS[locale]))
    assert [(found.text, found.value) for found in Style(locale=locale).find(f"x {written}. y")] == [(written, value)]


@given(NOISE)
def test_the_default_is_the_papers_rule(text):
    assert [found[:3] for found in Style().find(text)] == list(map(tuple, find_numerals(text)))


@given(NOISE)
def test_standardising_keeps_each_value_at_its_span(text):
    standard, spans = ALL.standardise(text)
    assert [Decimal(standard[a:b].replace(",", "")) for a, b in spans] == [found.value for found in ALL.find(text)]


def test_an_unknown_locale_or_a_published_protocol_refuses(cli, cnd_args, here):
    with pytest.raises(UserError, match="Unknown locale 'xx'"):
        Style(locale="xx")
    cli("train", *cnd_args, "numerals.words=true").refused("plain text")


def test_a_corpus_is_read_and_scored_in_its_style(cli, mnp_args, here):
    sizes = {"train": "-1.234,5", "dev": "-1.234,5", "test": "-1.300"}
    for part, size in sizes.items():
        write(here / "d" / f"{part}.txt", f"Der {part} Saldo ist {size} Euro")
    style = ["numerals.locale=de", "numerals.signs=true"]
    cli("evaluate", *mnp_args, "data=text", "data.path=d", *style, "run_dir=r").ok()
    (line,) = predictions_of("r")
    assert (line["target"], line["knn"]) == ("-1,300", ["-1234.5"])
    assert [metrics_of("r")[f"test/knn/top1_err{error}"] for error in (0, 10)] == [0, 1]
