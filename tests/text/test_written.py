"""Reading and scoring the answers that a model writes."""

import math
import random
from decimal import Decimal

import pytest

from numeracy.metrics.written import longest_lengths, written_scores
from numeracy.text.notations import NOTATIONS, PLACEHOLDER, Notation
from numeracy.text.numerals import canonical
from numeracy.text.written import is_one_number, read_choice, read_number, split_answer

PLAIN = NOTATIONS["original"]
KEEP_VALUES = sorted(set(NOTATIONS) - {PLACEHOLDER})
FORMS = {
    "1,250": "1250", "$3.5 million": "3500000", "3/4": "0.75", "twelve": "12", "-3": "-3", "−3.50": "-3.5",
    "-$5": "-5", "minus four": "-4", "25%": "25", "2/6": "1/3", "-1/3": "-1/3", "⅓": "1/3", "1½": "1.5", ".5": "0.5",
    "-0.0": "0", "3.5e-4": "0.00035", "One.": "1", "18.": "18", "5th": "5", "007": "7",
    "9" * 60: "9" * 60, "1" * 5000: "1" * 5000, f"0.{'0' * 50}1": f"0.{'0' * 50}1",
}  # fmt: skip
TEXTS = {
    "She sells 9 eggs at $2 each.\n#### 18": "18",
    "#### 18\nThat took 2 steps.": "18",
    "The answer is 5. No, the answer is 7, as 2 were left.": "7",
    "**Answer:** 42 (in 3 steps)": "42",
    "**Answer**: **1,200** in 3 days": "1200",
    "The answer is __10__, not 3": "10",
    "The final answer is $\\boxed{1{,}250}$ after 3 steps": "1250",
    "\\[ \\boxed{\\dfrac{1}{3}} \\] of 12": "1/3",
    "\\boxed{-\\frac{3}{4}}": "-0.75",
    "\\boxed{2\\frac{1}{3}}": "7/3",
    "\\boxed{\\$18 \\text{ a day}} for 2": "18",
    "\\boxed{3 \\times 10^{8}}": "300000000",
    "<answer>12</answer> 3": "12",
    '{"answer": 12, "confidence": 0.9}': "12",
    "#### Step 1\nAdd 3 and 4.\n#### Step 2\nDoubled, it is 14.": "14",
    "#### 1. Add\n3 + 4 = 7\n#### 2. Double\nIt is 14.": "14",
    "### Final Answer\n14, from 7": "14",
    "Answer: She has 16 eggs. She eats 3. So 13 are left.": "13",
    "Answer: She makes $18 in 7 days.": "18",
    "The answer is 3 + 4 = 7, in 1 step.": "7",
    "The answer is 18 = 9 x 2": "18",
    "The answer to 3 + 4 is 7, not 8": "7",
    "It is 18. I hope that this answer is helpful.": "18",
    "16-3": "3",
    "It takes 1 1/3 hours": "4/3",
    "It is 42. That was a hard one.": "42",
    "It is 42, as one can see. One more thing: ask again!": "42",
    "Of 3 apples she has one": "1",
    "7 is the 3rd digit": "7",
    "<think>The answer is 5.</think>It is 6": "6",
    "maybe 5</think>\nI do not know": None,
    "<think>The answer is 5.": None,
    "No one knows.": None,
    "": None,
    "5 + 5. The answer is 1e999999999999": None,
    "5 + 5. The answer is 1.234,5": None,
    "1/0": None,
    "1/2 million": None,
    "The answer is two thirds of the 9 cakes": "2/3",
    "Of 9 cakes he ate 6, so Two-Thirds.": "2/3",
    "He ate 6 cakes and one third": "1/3",
    "minus three quarters": "-0.75",
    "Of 5, one and a third": "4/3",
    "Of 50, twenty-two and two thirds": "68/3",
    "2 and a half": "2.5",
    "two and a half million": "2500000",
    "two million and a half": "2500000",
    "three quarters of a million": "750000",
    "It is 8, after a third try": "8",
    "3/4/2020": None,
}


@pytest.mark.parametrize("notation", KEEP_VALUES)
def test_plain_forms_are_read_under_any_notation(notation):
    assert {form: read_number(form, NOTATIONS[notation]) for form in FORMS} == FORMS


@pytest.mark.parametrize("text", TEXTS)
def test_the_answer_is_found_in_a_text(text):
    assert read_number(text, PLAIN) == TEXTS[text]


@pytest.mark.parametrize("name", KEEP_VALUES)
def test_a_notation_is_read_back(name):
    notation, generator = NOTATIONS[name], random.Random(name)
    for _ in range(300):
        digits = generator.randint(1, 11 if name == "scientific" else 24)
        value = Decimal(f"{generator.randrange(-(10**digits), 10**digits)}e-{generator.choice([0, 0, 1, 3, 8])}")
        written = format(value, generator.choice(["f", ",f"]))
        for text in ("{}", "It is ${}.", "12.5 and 300 give it.\n#### {}", "The answer is {}, from 41 and -7."):
            assert read_number(notation(text.format(written)), notation) == canonical(written), text.format(written)
    for form in ("3/4", "$3.5 million", ".5", "25%", "-$5"):
        assert read_number(notation(form), notation) == FORMS[form]


def test_a_notation_of_the_users_own_says_how_it_is_read():
    class Backwards(Notation):
        def rewrite(self, numeral):
            return numeral.text[::-1]

        def restore(self, text):
            return self(text)

    assert read_number("The answer is 521", Backwards()) == "125"


def test_an_output_that_was_cut_counts_only_if_its_answer_was_over():
    for text in (
        "3 + 4 = 7 and then",
        "#### 12",
        "#### 12.",
        "#### 12,",
        "Answer: 12 mil",
        "\\boxed{12",
        "Answer: 3 +",
    ):
        assert read_number(text, PLAIN, cut_off=True) is None, text
    for text in ("#### 12\nNext, 5", "The answer is 12. Now 5", "The answer is 12 because", "\\boxed{12}"):
        assert read_number(text, PLAIN, cut_off=True) == "12", text


def test_any_text_gives_a_number_that_reads_as_itself_or_none():
    generator = random.Random(0)
    parts = [*"0123456789/.,-e^ \n{}½=", "####", "answer is ", "one", " million", "\\boxed{", "[#]", "[1:23]", " 10e1"]
    for _ in range(3000):
        text = "".join(generator.choices(parts, k=generator.randint(1, 12)))
        number = read_number(text, NOTATIONS[generator.choice(KEEP_VALUES)], generator.random() < 0.2)
        assert number is None or read_number(number, PLAIN) == number, text


def test_a_known_answer_has_one_reading():
    assert split_answer("3 + 4 = 7\n#### 7 ") == ("3 + 4 = 7", "7")
    assert split_answer("1,250") == ("", "1,250")
    assert all(map(is_one_number, [*FORMS, "12 apples", "1 1/3"]))
    doubtful = ["1.234,5", "3,5", "2024-03-01", "3/4/2020", "4-Mar", "3:30", "5-10", "(500)", "<5", "5-", "n/a", "2^3"]
    assert not list(filter(is_one_number, doubtful))


def test_a_class_is_chosen_by_its_wordings():
    truth = {
        "True": 0, "It is FALSE.": 1, "untrue": None, "true or false": None, "not true": None, "": None,
        "If true, then... The answer is **false**, though true is near": 1, "Answer: true or false": None,
        "<think>true</think>false": 1, "False\nIs it true that": 1, "\\boxed{\\text{true}} not false": 0,
    }  # fmt: skip
    assert {text: read_choice(text, [["true"], ["false"]]) for text in truth} == truth
    options = {
        "(b)": 1, "the red car": 1, "a car": 0, "B": 1, "Answer: A.": 0, "b) red car": 1, "(a) red car": None,
        "It is a bus": None, "1.5": 2, "11.5": None, "-1.5": None,
    }  # fmt: skip
    wordings = [["(a)", "car"], ["(b)", "red car."], ["(c)", "1.5"]]
    assert {text: read_choice(text, wordings) for text in options} == options
    assert read_choice("same", [["(a)", "same"], ["(b)", "same"]]) is None
    assert read_choice("(b) same", [["(a)", "same"], ["(b)", "same"]]) == 1
    assert read_choice("true, if", [["true"], ["false"]], cut_off=True) is None
    assert read_choice("Answer: true. If", [["true"], ["false"]], cut_off=True) == 0


def test_scores_are_exact_and_every_row_has_one_outcome():
    big = "1" + "0" * 400
    predictions = ["1/3", "1.1", "1.1000000000000000000001", big[:-1] + "1", "0", "-5", None, None]
    labels = ["1/3", "1", "1", big, "10", "5", "2", "2"]
    scores = written_scores(predictions, labels, [True, *[False] * 6, True])
    assert scores == pytest.approx({
        "count": 8, "exact": 1 / 8, "within10": 3 / 8, "wrong": 5 / 8, "unanswered": 1 / 8, "cut_off": 1 / 8,
        "majority/exact": 2 / 8, "log_mae": (2 * math.log10(1.1) + 4) / 6,
        "right_digits": (1 + 1 / 2 + 1 / 23 + 400 / 401 + 1 / 2 + 1 / 2) / 6,
    })  # fmt: skip
    assert "log_mae" not in written_scores([None], ["1"], [False])
    assert written_scores([], [], []) == {"count": 0}


def test_the_longest_length_ends_at_the_first_that_fails():
    shares = {10: 1.0, 1: 1.0, 2: 9 / 10, 3: 0.8}
    scores = {f"addition/digits{length}/exact": share for length, share in shares.items()}
    scores |= {"rounding/digits1/exact": 0.5, "rounding/exact": 0.5, "exact": 1.0}
    assert longest_lengths(scores) == {"addition/longest90": 2, "rounding/longest90": 0}
