import random

import pytest

from tests.checking.slips import assert_caught, findings

SLIPS = {
    "one column": "Item ;; Cost\nRent ;; $500\nFood ;; $250\nTravel ;; $150\nTotal ;; ${900|950}",
    "small counts": "Ward ;; Beds\nEast ;; 3\nWest ;; 4\nNorth ;; 5\nTotal ;; {12|13}",
    "an indented total": "Item ;; ;; 2024\nRent ;; ;; 512\nFood ;; ;; 253\n;; Total ;; {765|756}",
    "a part": "Item ;; 2024 ;; 2023\nRent ;; {512|521} ;; 480\nFood ;; 253 ;; 244\nTotal ;; 765 ;; 724",
    "a row": "Ward ;; Men ;; Women ;; Total\nEast ;; 31 ;; 42 ;; 73\nWest ;; 28 ;; 35 ;; {63|68}\nHill ;; 9 ;; 8 ;; 17",
    "one row": "Year ;; Spring ;; Summer ;; Autumn ;; Total\n2024 ;; 120 ;; 135 ;; 150 ;; {405|450}",
    "total first": "Item ;; 2024 ;; 2023\nTotal ;; {765|756} ;; 724\nRent ;; 512 ;; 480\nFood ;; 253 ;; 244",
    "subtotals": """
        ;; 2024 ;; 2023
        Cars ;; 5,686 ;; 6,092
        Vans ;; 1,221 ;; 1,280
        Total road ;; 6,907 ;; 7,372
        Ships ;; 949 ;; 987
        Boats ;; 306 ;; 157
        Total sea ;; 1,255 ;; 1,144
        Total ;; {8,162|8,612} ;; 8,516""",
    "brackets": """
        ;; 2024 ;; 2023
        Opening balance ;; $4,120 ;; $3,870
        Additions ;; 615 ;; 702
        Disposals ;; (1,230) ;; (452)
        Closing balance ;; ${3,505|5,965} ;; $4,120""",
    "no total in the heading": """
        ;; 2024 ;; 2023
        Sales ;; 78,948 ;; 71,892
        Cost of sales ;; 41,264 ;; 39,054
        Gross profit ;; {37,684|36,784} ;; 32,838""",
    "change": """
        ;; 2024 ;; 2023 ;; Change
        Tea ;; 816 ;; 766 ;; 50
        Rice ;; 365 ;; 430 ;; ({65|56})
        Salt ;; 91 ;; 70 ;; 21""",
    "percent change": ";; 2023 ;; 2024 ;; % change\nTea ;; 800 ;; 880 ;; 10.0%\nRice ;; 400 ;; 380 ;; {-5.0|-8.0}%",
    "one change": ";; 2024 ;; 2023 ;; % change\nTea ;; 880 ;; 800 ;; {10|15}%",
    "change in points": ";; 2019 ;; 2024 ;; Change\nA ;; 32.1% ;; 33.7% ;; +1.6\nB ;; 43.6% ;; 23.7% ;; {-19.9|-16.9}",
    "change in round figures": ";; 2023 ;; 2022 ;; Change\nSales ;; $480 ;; $400 ;; {20|28}%\nTax ;; $66 ;; $60 ;; 10%",
    "mean": ";; A ;; B ;; C ;; Avg.\nOld ;; 80.0 ;; 70.0 ;; 90.0 ;; 80.0\nNew ;; 84.0 ;; 75.0 ;; 93.0 ;; {84.0|86.0}",
    "one margin": ";; 2024\nRevenue ;; 800\nOperating profit ;; 120\nOperating margin ;; {15|18}%",
    "quotient": ";; People ;; Area ;; Density\nA ;; 120,000 ;; 80 ;; {1,500|1,800}\nB ;; 90,300 ;; 43 ;; 2,100",
    "share": """
        Way ;; Trips ;; Share
        Bus ;; 450 ;; 45%
        Car ;; 350 ;; {35|53}%
        Bike ;; 200 ;; 20%
        Total ;; 1,000 ;; 100%""",
    "share, no total": """
        Party ;; Votes ;; %
        Red ;; 4,512 ;; 45.1
        Blue ;; 3,488 ;; {34.9|39.4}
        Green ;; 2,000 ;; 20.0""",
    "rate": """
        School ;; Sat ;; Passed ;; Pass rate
        A ;; 120 ;; 90 ;; 75%
        B ;; 80 ;; 52 ;; {65|56}%
        C ;; 50 ;; 41 ;; 82%""",
    "margin": ";; 2024 ;; 2023\nSales ;; 9,366 ;; 10,335\nProfit ;; 2,214 ;; 2,585\nMargin ;; {23.6|26.3}% ;; 25.0%",
    "a rate that names its part": """
        ;; 2024 ;; 2023
        Income ;; 9,366 ;; 10,335
        Taxes ;; 2,214 ;; 2,585
        Effective tax rate ;; {23.6|26.3}% ;; 25.0%""",
    "counts": """
        ;; Drug (n = 120) ;; Placebo (n = 80)
        Women ;; 30 ({25|35}%) ;; 40 (50%)
        Smokers ;; 60 (50%) ;; 8 (10%)""",
    "invoice": """
        Item ;; Qty ;; Price ;; Amount
        Ink ;; 3 ;; $12.50 ;; $37.50
        Pens ;; 12 ;; $1.20 ;; ${14.40|16.40}
        Pads ;; 5 ;; $3.10 ;; $15.50""",
}
CORRECT = {
    "rounded": "€m ;; 2024 ;; 2023\nPay ;; 4 ;; 4\nBonus ;; 2 ;; 3\nOther ;; 1 ;; 1\nTotal ;; 8 ;; 8",
    "an average": ";; Shares ;; Average price\nMay ;; 262 ;; $64.77\nJune ;; 3,380 ;; $65.53\nTotal ;; 3,642 ;; $65.48",
    "chosen lines": """
        ;; 2024 ;; 2023
        Cash ;; 207 ;; 237
        Stock ;; 88 ;; 91
        Total assets ;; 545 ;; 628
        Debt ;; 24 ;; 25""",
    "a rate in the total": "Ward ;; Cases ;; Cured\nEast ;; 40 ;; 50%\nWest ;; 60 ;; 75%\nTotal ;; 100 ;; 65%",
    "points": ";; 2024 ;; 2023 ;; Change (%)\nSales ;; 532.0 ;; 470.0 ;; 13.2\nMargin (%) ;; 73.2 ;; 72.2 ;; 1.0",
    "a weighted mean": ";; Pupils ;; Score\nEast ;; 10 ;; 50.0\nWest ;; 90 ;; 70.0\nMean ;; ;; 68.0",
    "a confusion matrix": ";; S ;; M ;; Acc. (%)\nS ;; 477 ;; 5 ;; 99\nM ;; 1 ;; 517 ;; 99",
    "steps with no names": """
        ;; 2022 ;; 2023 ;; 2024 ;; 2025
        ;; 14,395 ;; 43,244 ;; 72,151 ;; 101,115
        ;; 17,125 ;; 20,027 ;; 20,410 ;; 20,481
        ;; 17,125 ;; 23,217 ;; 51,741 ;; 80,634""",
    "an indented label": "Item ;; ;; 2024\nRent ;; ;; 512\nFood ;; ;; 253\n;; Funding ;; 900",
    "arrows as signs": ";; A ;; B ;; Avg.\nOld ;; 80.0 ;; 70.0 ;; 75.0\nNew ;; 84.0 ;; 69.0 ;; 76.5\n"
    "Δ ;; ↑4.0 ;; ↓1.0 ;; ↑1.5",
    "a total that is a mean": "Model ;; Python ;; Java ;; Total\nWren ;; 17.1 ;; 14.3 ;; 15.7",
    "no figures": "Name ;; Role\nAda ;; Chair\nTotal ;;",
}


@pytest.mark.parametrize("name", SLIPS)
def test_a_wrong_cell_is_caught(name):
    assert_caught(SLIPS[name], "arithmetic")


@pytest.mark.parametrize("name", CORRECT)
def test_a_table_that_need_not_add_up_passes(name):
    assert [finding.reason for finding in findings(CORRECT[name])] == []


@pytest.mark.parametrize("label", ["At a higher rate", "With a margin loss", "Error rate (%)"])
def test_a_share_that_fits_one_score_by_chance_accuses_no_other(label):
    draw = random.Random(0)
    for _ in range(40):
        names = [f"Model {letter}" for letter in "ABCDEF"]
        names.insert(draw.randint(1, 6), label)
        rows = [f"{name} ;; {draw.uniform(10, 99):.1f} ;; {draw.uniform(10, 99):.1f}" for name in names]
        found = findings("\n".join(["Run ;; Ours ;; Theirs", *rows]))
        assert [finding.reason for finding in found if finding.rule == "table-ratio"] == []


def test_the_cell_that_breaks_its_row_and_its_column_is_the_one_shown():
    (finding,) = findings("""
        Ward ;; Men ;; Women ;; Total
        East ;; 311 ;; 420 ;; 731
        West ;; 820 ;; 352 ;; 632
        Hill ;; 95 ;; 88 ;; 183
        Total ;; 686 ;; 860 ;; 1,546""")
    assert finding.numeral.text == "820"
