from decimal import Decimal
from fractions import Fraction

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from numeracy import Notation, UserError, find_numerals, reframe
from numeracy.text.notations import get_notation
from numeracy.text.numerals import canonical, magnitude

TEXTS = st.text("0123456789.,  aB-$٣", max_size=40)
WRITTEN = st.from_regex(r"\A[0-9]{1,14}(\.[0-9]{1,14})?\Z")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$.39", [".39"]),
        ("Dec.8", ["8"]),
        ("B52 v1.2", []),
        ("at 9:30 on 1/2/2020, 3-4 of them", ["9", "30", "1", "2", "2020", "3", "4"]),
        ("-1,234,567.50 and 10x and 7.", ["1,234,567.50", "10", "7"]),
        ("1,2345 and 12,34", ["1", "2345", "12", "34"]),
        ("wait...5", ["5"]),
        ("1e999", ["1"]),
        ("٣ and ３", []),
    ],
)
def test_what_counts_as_a_numeral(text, expected):
    assert [numeral.text for numeral in find_numerals(text)] == expected


def test_values_are_exact_decimals():
    assert [numeral.value for numeral in find_numerals(".39, 1,000.10")] == [
        Decimal("0.39"),
        Decimal("1000.1"),
    ]


@pytest.mark.parametrize(
    ("written", "digit", "scientific"),
    [
        ("67,000", "6 7 , 0 0 0", "6.7000000000E+04"),
        ("58.0", "5 8 . 0", "5.8000000000E+01"),
        ("007", "0 0 7", "7.0000000000E+00"),
        ("0.5", "0 . 5", "5.0000000000E-01"),
        ("0.000", "0 . 0 0 0", "0.0000000000E+00"),
        ("100000000005", "1 0 0 0 0 0 0 0 0 0 0 5", "1.0000000000E+11"),
        ("100000000015", "1 0 0 0 0 0 0 0 0 0 1 5", "1.0000000002E+11"),
        ("999999999999", "9 9 9 9 9 9 9 9 9 9 9 9", "1.0000000000E+12"),
    ],
)
def test_notations(written, digit, scientific):
    assert reframe(f"a {written}.", "digit") == f"a {digit}."
    assert reframe(f"a {written}.", "scientific") == f"a {scientific}."


def test_one_numeral_inside_another_is_not_rewritten_twice():
    assert reframe("9 calls 911", "scientific") == "9.0000000000E+00 calls 9.1100000000E+02"


def test_a_huge_run_of_digits():
    assert reframe("1" * 6000, "scientific") == "1.1111111111E+5999"
    assert magnitude("1" * 6000) == 7


@pytest.mark.parametrize(("written", "size"), [("0.6", 0), (".5", 0), ("2.2", 1), ("007", 1), ("2,010", 4)])
def test_magnitudes(written, size):
    assert magnitude(written) == size


@given(WRITTEN)
def test_scientific_keeps_eleven_digits_and_canonical_keeps_the_value(written):
    value = Fraction(written)
    assert abs(Fraction(reframe(written, "scientific")) - value) <= value * Fraction(1, 2 * 10**10)
    assert Fraction(canonical(written)) == value


@given(TEXTS, st.sampled_from(["original", "digit", "scientific"]))
def test_spans_follow_their_numerals_and_other_text_is_unchanged(text, name):
    notation, numerals = get_notation(name), find_numerals(text)
    reframed, spans = notation.with_spans(text, [numeral[:2] for numeral in numerals])
    assert reframed == reframe(text, name)
    for numeral, (start, end) in reversed(list(zip(numerals, spans, strict=True))):
        assert reframed[start:end] == notation.rewrite(numeral)
        reframed = reframed[:start] + numeral.text + reframed[end:]
    assert reframed == text


def test_a_span_inside_a_numeral_grows_to_hide_all_of_it():
    assert get_notation("digit").with_spans("a 1,250 b", [(4, 7)]) == ("a 1 , 2 5 0 b", [(2, 11)])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            "google-bert/bert-base-uncased",
            ["147 ##70 ##2", "1 4 7 7 0 2", "1 . 47 ##70 ##200 ##00 ##0 ##e + 05"],
        ),
        ("FacebookAI/roberta-base", ["147 702", "1 4 7 7 0 2", "1 . 47 70 200000 E + 05"]),
    ],
)
def test_table_1_of_chen_et_al(model, expected):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    pieces = [tokenizer.tokenize(reframe("147702", name)) for name in ("original", "digit", "scientific")]
    assert [" ".join(each).replace("Ġ", "") for each in pieces] == expected


def test_bad_notations_are_named():
    class Numeric(Notation):
        def rewrite(self, numeral):
            return numeral.value

    for notation, cause in [
        ("digits", "Did you mean 'digit'"),
        ("no.such", "Cannot import"),
        ("os.sep", "not a notation"),
        (Numeric(), "must return a str"),
    ]:
        with pytest.raises(UserError, match=cause):
            reframe("5", notation)
