import json

import pytest

from benchmarks.restatements import pairs_in
from numeracy.checking import restated
from numeracy.checking.document import Document
from numeracy.checking.restated.weights import SHIPPED
from tests.checking.slips import assert_caught, findings

ACCOUNTS = """
    (in thousands) ;; 2024 ;; 2023 ;; Change
    Net sales ;; $48,312 ;; $42,010 ;; 15.0%
    Research and development ;; 6,120 ;; 5,480 ;; 11.7%
    Operating income ;; 9,870 ;; 7,940 ;; 24.3%
"""
REGIONS = """
    Region ;; Clinics ;; Patients
    North ;; 14 ;; 1,240
    South ;; 22 ;; 2,315
    Coast ;; 17 ;; 1,876
"""
SLIPS = [
    "The library employs 14 people. Later we learn that the library employs {14|41} people.",
    "The project has a budget of €2.5 million.\n\nThe budget of €{2.5|3.5} million covers three years.",
    "We interviewed 48 teachers.\n\nOur sample of {48|42} teachers was small.",
    "The reservoir holds 320 million litres.\n\nWhen full, the reservoir holds {320|230} million litres of water.",
    "The bridge is 1,280 metres long.\n\nThe {1,280|1,820}-metre bridge opened in May.",
    "We enrolled 240 patients at two sites.\n\nOf the {240|204} patients, most were women.",
    "The bridge cost $4.2 million to build.\n\nCritics say the ${4.2|4.8} million bridge is too narrow.",
    "Net revenue was $48.3 million in 2024.\n\nIn 2024, net revenue of ${48.3|43.8} million beat the plan.",
    "The median wind speed is 7.83 m/s.\n\nBelow the median wind speed of {7.83|7.38} m/s the spread is wide.",
    "The response rate was 64%.\n\nWith a response rate of {64|46}%, some bias is likely.",
    "The company employs 1,250 people in Leeds.\n\nAll {1,250|1,520} people were told on Monday.",
    "The company has 1,250 employees.\n\nIts {1,250|1,520} employees were told on Monday.",
    "The fire destroyed 340 homes, officials said.\n\nAid is coming. The fire destroyed {340|430} homes and a school.",
    "Sales had a $111.8 million increase. The ${111.8|118.1} million increase came from exports.",
    "The tower is 324 metres tall.\n\nAt {324|342} metres tall, the tower dominates the city.",
    "The survey covered 1,204 households.\n\nMethods\n\nA total of {1,204|1,240} households took part in the survey.",
    "The mean age of the participants was 54.2 years.\n\nParticipants had a mean age of {54.2|45.2} years.",
    "The council approved a budget of $12.5 million.\n\nThe ${12.5|15.2} million budget includes a new library.",
    "The town's population is 18,400.\n\nWith a population of {18,400|14,800}, the town needs a school.",
    "Unemployment was 5.2% in March.\n\nIn March, unemployment stood at {5.2|6.2}%.",
    "They agreed to buy the studio for $7.5 billion.\n\nThe ${7.5|5.7} billion deal should close in May.",
    "The state pledged $2.5 billion in aid.\n\nThe ${2.5 billion|2.5 million} aid package needs a vote.",
    "The school enrolled 1,460 students this autumn.\n\nEnrolment now stands at {1,460|1,640}.",
    "Net sales were $48.3 million and ${42.0|48.0} million in 2024 and 2023, respectively." + ACCOUNTS,
    "Net sales were ${48.3|43.8} million in 2024." + ACCOUNTS,
    "Net sales were ${48.3|42.0} million in 2024." + ACCOUNTS,
    "Operating income rose to $9.9 million from ${7.9|7.4} million." + ACCOUNTS,
    "Operating income rose {24.3|23.4}% on strong demand." + ACCOUNTS,
    "We spent ${6.1|6.7} million on research and development." + ACCOUNTS,
    "The South treated {2,315|2,135} patients." + REGIONS,
    "There are {17|19} clinics on the Coast." + REGIONS,
]
DIFFERENT = [
    "Revenue was $48.3 million in 2024.\n\nRevenue was $42.0 million in 2023.",
    "Cash rose $224 million in 2019 from 2018.\n\nCash rose $242 million in 2018 from 2017.",
    "In group A, the mean score was 51.\n\nIn group B, the mean score was 57.",
    "We enrolled 240 patients.\n\nThe 204 patients who finished were paid.",
    "We enrolled 240 patients, and 36 left.\n\nThe 204 patients were paid.",
    "The town has 18,412 residents.\n\nIts 18,000 residents want a school.",
    "He kicked a 33-yard field goal.\n\nLater he kicked a 24-yard field goal.",
    "In May the price was $40.\n\nIn June the price was $45.",
    "The first sample weighed 12.5 g.\n\nThe second sample weighed 14.1 g.",
    "Export net sales were $21.0 million in 2024." + ACCOUNTS,
    "Net sales were $39.5 million in 2022." + ACCOUNTS,
    "Net sales were $13.1 million in the fourth quarter." + ACCOUNTS,
    "Net sales rose $6.3 million." + ACCOUNTS,
    "The South turned away 2,100 patients with no papers." + REGIONS,
]


@pytest.mark.parametrize("source", SLIPS)
def test_a_second_value_is_caught(source):
    assert_caught(source, "restated")


@pytest.mark.parametrize("source", DIFFERENT)
def test_two_quantities_are_not_taken_for_one(source):
    assert [finding.reason for finding in findings(source)] == []


@pytest.mark.parametrize(("between", "count"), [(2, 1), (3, 0)])
def test_a_far_table_is_not_compared_on_its_name_alone(between, count):
    sales, other = [["", "2024"], ["Net sales", "$48,312"]], [["", "2024"], ["Staff", "120"]]
    document = Document.of("Net sales were $39,500 in 2024.", *[other] * between, sales)
    assert len(list(restated.find(document))) == count


def test_a_finding_shows_both_places():
    (finding,) = findings("We enrolled 240 patients.\n\nAll 204 patients were paid.")
    assert (finding.numeral.place.line, finding.others[0].place.line, finding.suggestion) == (3, 1, "240")


def test_the_shipped_weights_are_those_of_the_signs():
    document = Document.of(
        "Net sales were $48.1 million.\n\nNet sales were $41.8 million.", [["", "2024"], ["Net sales", "$48,312"]]
    )
    weights = json.loads(SHIPPED.read_text())
    for place in ("prose", "table"):
        _, _, signs = next(pairs_in(document, place))
        assert {"start", *signs} == weights[place].keys()
