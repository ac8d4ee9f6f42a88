import pytest

from tests.checking.slips import assert_caught, findings

SLIPS = """
Nearly {90|190}% of the land is forest.
Women accounted for {55|155}% of the total.
Participants were aged {18|81} to 65 years.
Scores ranged from 10 to 50, with a mean of {32|62}.
The deadline is {30|31} April.
The fair opens on June {30|31}, 2024.
It was signed on February {28|29}, 2019.
It is due on the {30|31}st of September.
Filed 2023-02-{28|30} by the clerk.
Filed {30|31}/04/2023 by the clerk.
We met on Monday, {4|5} March 2024.
We met on Friday, July {4|5}, 2025.
Doors open at 7:{45|75} pm.
The train leaves at {23|25}:30.
Call at {11|13} p.m. tonight.
The study (2010–{2015|2005}) was long.
Some {30|130}% of those asked agreed.
In the poll, {12|112} percent of likely voters backed her.
Only {40|140}% said yes.
There is a {20|120}% chance of rain.
Turnout was {64|164}%.
Prices fell by {50|150}% in a year.
The effect was small (p = {0.4|1.4}).
The p-value was {0.03|-0.03}.
We found p = {0.4|1.4}.
The probability of rain is {0.3|1.3}.
Height and weight were correlated (r = {0.62|1.62}, p < 0.01).
The correlation coefficient was {-0.8|-1.8}.
The model fit well (R² = {0.91|1.91}).
The odds ratio was {2.1|1.5} (95% CI 1.8–2.4).
Risk was lower (HR {0.72|0.52}, 95% CI: 0.61 to 0.85; p = 0.01).
The mean difference was {-3.2|3.2} kg (95% confidence interval [CI], -5.1 to 1.3).
Median age was {54|34} years (IQR 45–63).
The effect was 0.40 (95% CI [{0.21|0.71}, 0.59]).
Prevalence was {12.5|21.5}% (95% CI 10.1%–14.9%).
Then {110|130} of the 120 patients recovered.
He scored {9|12} out of 10.
The probe cooled to {-200|-300}°C.
"""
CELLS = [
    "Outcome ;; p-value\nSleep ;; {0.20|1.20}\nMood ;; 0.04",
    "Outcome ;; OR (95% CI)\nSleep ;; {1.4|2.4} (1.1–1.8)\nMood ;; 0.9 (0.7–1.2)",
]
POSSIBLE = """
In April 31 people died.
The form was stamped Friday, July 0, 2025.
Output in March 87 was flat.
He was born on 29 February 2000.
Sales reached 130% of the target.
Debt is 120% of GDP.
Sales rose 150%.
Profit fell 150% into a loss.
The circle has r = 2.5 cm.
Let the price be p = 4.
The probability is 1.9 × 10^-5.
The odds are a chance of 1 in 6.
The bond is 154 pm long.
Read John 3:16 and Psalm 25:30.
She finished in 25:30.
The king (1792–1750 BC) wrote laws.
Weight fell by 3.0 kg (95% CI -5.0 to -1.0).
Risk was 12% lower (95% CI 0.80 to 0.95).
It was 40% versus 30% (95% CI 5% to 15%).
Estimates range from 9 to 3.
He bought 500 shares of the 10 firms.
The tour runs 28 February–3 March.
"""


@pytest.mark.parametrize("source", SLIPS.strip().splitlines() + CELLS)
def test_an_impossible_value_is_caught(source):
    assert_caught(source, "impossible")


@pytest.mark.parametrize("source", POSSIBLE.strip().splitlines())
def test_a_possible_value_passes(source):
    assert [finding.reason for finding in findings(source)] == []


def test_the_reason_names_the_right_weekday():
    (finding,) = findings("We met on Monday, 5 March 2024.")
    assert finding.reason == "5 March 2024 falls on a Tuesday, not a Monday."
