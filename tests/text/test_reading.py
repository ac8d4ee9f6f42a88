"""What each way of writing a number is read as. A wrong value is worse than none."""

import random
from decimal import Decimal

import pytest

from numeracy import Style, find_numerals
from numeracy.text.number_words import SMALL, TENS

ALL = Style(words=True, scales=True, signs=True)

# A text, then its values. `~` is a no-break space, and `¶` a line break.
CASES = """
EUR1,200 | 1200
USD5.5m, GBP 3bn, Rs1,20,000, PHP1,200 and -CHF40 | 5.5e6 3e9 120000 1200 -40
x1,200,300.5 on AMD64 at COP26 |
5€-10€, 5 €–10 €, 5°-10°, 5%-10% | 5 10 5 10 5 10 5 10
$-5, (-3), -US$2 and −4–−2 | -5 -3 -2 -4 -2
plus or minus 3; +/-4; ±5; plus/minus six; plus-or-minus 7 | 3 4 5 6 7
ten dollars minus two was minus eight | 10 2 -8
$5-10 million | 5e6 10e6
$5 to $10 million; between 2 and 3 billion; 5–10k; £1.5-2m | 5e6 10e6 2e9 3e9 5e3 10e3 1.5e6 2e6
two or three hundred; two to three hundred thousand | 200 300 2e5 3e5
fell from 12.5 to 11.8 million | 12.5e6 11.8e6
from $500 to $2 million; 500,000 to 2 million; $5k-2m | 500 2e6 5e5 2e6 5e3 2e6
in 1990 to 2500 million; on March 5 to 10 million; up 5 to $10 million | 1990 2500e6 5 10e6 5 10e6
from 1 to 500 million; from one to five hundred | 500e6 500
from ten to a million | 10 1e6
5 and 10 million respectively; aged 5 and 10 million others | 5e6 10e6 5 10e6
half a million | 5e5
a quarter of a million; three quarters of a billion; half a dozen; a half-million | 25e4 75e7 6 5e5
a third of a million; two thirds of a million; the fifth million; half the town |
two and a half million | 2.5e6
a million and a half; 3 and a half; one and three quarters; two-and-a-half-year | 1.5e6 3.5 1.75 2.5
two and a third |
two and three sixteenths; three sixths of a million | 2.1875 5e5
four thousand, six hundred and ten | 4610
one million, two hundred thousand and five; one thousand, two thousand | 1200005 1000 2000
of two thousand, five died | 2000 5
between five hundred and two thousand | 500 2000
five hundred and two thousand | 502000
between one hundred and twenty and one hundred and fifty | 120 150
between two hundred and five hundred; between one and a half and two million | 200 500 1.5e6 2e6
a two-hundred-year-old oak | 200
one-hundred-and-five; a twenty-five-year-old; two twenty-dollar bills | 105 25 2 20
twenty one-dollar bills; several hundred and fifty; tens of thousands |
3 hundred thousand | 3e5
2 dozen; 2 thousand million; 3 million 500 thousand; 3 hundred and ten | 24 2e9 3.5e6 310
$3.2 bn; 4.5 mln | 3.2e9 4.5e6
7 BLN; $5 m; 5m euros; $1.2 trn; Rs 5 cr | 7e9 5e6 5e6 1.2e12 5e7
5 m; 5 M NaCl; a $5 T-shirt; a $20 B&B; in 2010 millions fled | 5 5 5 20 2010
25 lakh | 25e5
8000–11,000K | 8000 11000
1.5 crore; two crore fifty lakh; 2 lakh crore; one thousand two hundred crore | 1.5e7 2.5e7 2e12 12e9
the two hundredth |
the twenty first; one hundred and first; two hundred and twentieth; the 5 millionth; three hundredths |
thirty seconds; one second; two million first-time buyers | 30 1 2e6
two¶hundred | 200
3.5¶million; twenty-¶one; two¶¶hundred | 3.5e6 21 2
3.5e-4 | 0.00035
1E6; -2.5e+3; 3 × 10^8; 6.02×10²³; 10⁻³; 2 x 10−4 | 1e6 -2500 3e8 6.02e23 0.001 0.0002
1e999999; 10^999999999999999999999; 5e3f |
1½ | 1.5
¾; 2 ⅛; 1 1/2; 6-3/8; 1½ million; 3⁄4 | 0.75 2.125 1.5 6.375 1.5e6 0.75
1⅓; 2 2/3; 1/2 million; 3,5 million |
on 1/2/2020 | 1 2 2020
816~000 | 816000
1\u202f234\u2009567.5; 816 000; 1'250; 1,20,000; rooms 101 102 | 1234567.5 816000 1250 120000 101 102
1.234,5; 192.168.100.200; 25,50,100 |
nineteen eighty-four | 1984
twenty twenty-four; nineteen oh five; eighteen twelve; nineteen hundred and six | 2024 1905 1812 1906
seven thirty; the nineteen eighties; the eighteen hundreds; point five |
three point one four; nought point oh five; two point twenty-five; a three point lead | 3.14 0.05 2.25 3
at one point two men left; 'four'; one two three | 2 4 1 2 3
"""
LOCAL = [
    ("de", ",89", "0.89"),
    ("de", "um -,5 und EUR1.200,50; Äpfel,89; x1,5", "-0.5 1200.5 89"),
    ("de", "3,5 Mio. Euro, 2 bis 3 Milliarden, 1 Billion, 816~000,5, 1,5e3", "3.5e6 2e9 3e9 1e12 816000.5 1500"),
    ("fr", "2,5 millions, 3 milliards, 1 234,5 et 1.234,5", "2.5e6 3e9 1234.5 1234.5"),
    ("es", "2 mil millones", "2e9"),
    ("en_IN", "12,34,567 and 5 lakhs", "1234567 5e5"),
]


@pytest.mark.parametrize(
    ("locale", "text", "values"), [*(("en", *line.split(" |")) for line in CASES.strip().split("\n")), *LOCAL]
)
def test_cases(locale, text, values):
    style, text = Style(True, True, True, locale), text.replace("~", "\u00a0").replace("¶", "\n")
    expected = list(map(Decimal, values.split()))
    assert [found.value for found in style.find(text)] == expected
    standard, spans = style.standardise(text)
    assert [Decimal(standard[start:end].replace(",", "")) for start, end in spans] == expected
    assert style.occurs_in(text) == bool(expected)


def spell(number, rng):
    for size, word in [(10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]:
        if number >= size:
            count, rest = divmod(number, size)
            link = rng.choice([" ", " and "] if rest < 100 else [" ", ", "])
            return f"{spell(count, rng)} {word}" + (link + spell(rest, rng) if rest else "")
    if number < 20:
        return SMALL[number]
    return TENS[number // 10 - 2] + (rng.choice("- ") + SMALL[number % 10] if number % 10 else "")


def forms(rng):
    """A text in each form, with its values."""
    whole, small, year = rng.randrange(2, 10 ** rng.randint(1, 12)), rng.randint(2, 99), rng.randint(1310, 2099)
    short, higher, power = Decimal(rng.randint(11, 9999)) / 10, small + rng.randint(1, small), rng.randint(-20, 20)
    word, scale = rng.choice([("thousand", 10**3), ("lakh", 10**5), ("million", 10**6), ("billion", 10**9)])
    vulgar, part = rng.choice([("¼", "0.25"), ("½", "0.5"), ("⅜", "0.375"), ("⅘", "0.8")])
    hundreds = rng.randint(1, 9)
    yield spell(whole, rng), [whole]
    yield spell(whole, rng).upper(), [whole]
    yield spell(whole, rng).replace(" ", "\n", 1), [whole]
    yield f"minus {spell(whole, rng)}", [-whole]
    yield f"{rng.choice(['EUR', 'USD', '$', 'Rs'])}{whole:,}", [whole]
    yield f"{whole:,}".replace(",", rng.choice("\u00a0\u202f\u2009")), [whole]
    yield f"{short} {word}", [short * scale]
    yield f"−${short}{rng.choice(['', ' '])}bn", [-short * 10**9]
    yield f"{short}e{power}", [short.scaleb(power)]
    yield f"{small}{vulgar}", [small + Decimal(part)]
    yield f"{spell(small, rng)} and a half {word}", [small * scale + scale // 2]
    yield f"{small} hundred {word}", [small * 100 * scale]
    yield f"${small}{rng.choice(['-', '–', ' to ', ' to $'])}{higher} {word}", [small * scale, higher * scale]
    yield f"{small}€-{higher}€", [small, higher]
    yield f"plus or minus {short}", [short]
    yield f"between {SMALL[hundreds]} hundred and {spell(small, rng)} thousand", [hundreds * 100, small * 1000]
    yield f"a {spell(small + 100, rng).replace(' ', '-')}-year-old", [small + 100]
    yield f"the {spell(small, rng)} hundredth", []
    if year % 100 >= 10:
        yield f"{spell(year // 100, rng)} {spell(year % 100, rng)}", [year]


@pytest.mark.parametrize("seed", range(3))
def test_random_values_in_every_form_are_read_back(seed):
    rng = random.Random(seed)
    sentences = ["It came to {}.", "They counted {} in all,", "({})", "Was it {}?", "The figure, {}, stood.", '"{}"']
    for _ in range(100):
        chosen = [(rng.choice(sentences).format(text), values) for text, values in forms(rng)]
        rng.shuffle(chosen)
        for text, values in chosen:
            assert [found.value for found in ALL.find(text)] == values, text
        whole = " ".join(text for text, _ in chosen)
        assert [found.value for found in ALL.find(whole)] == [value for _, values in chosen for value in values]


@pytest.mark.parametrize("piece", ["1", "1,", "111 ", "one ", "one thousand and ", "million ", "1e", "½", "5-", "½ "])
def test_long_repeats_give_numerals_no_longer_than_their_text(piece):
    text = piece * 5000
    assert len(ALL.standardise(text)[0]) <= 3 * len(text)


def test_the_default_style_reads_no_fragment():
    text = "EUR1,200 or x3,400"
    assert [found.text for found in find_numerals(text)] == [found.text for found in Style().find(text)] == ["1,200"]
