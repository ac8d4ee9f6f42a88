import pytest

from tests.checking.slips import assert_caught, findings

CHANGES = """
The index gained {50|80} points to close at 1,050, up from 1,000.
Sales grew by {12.5|21.5}% to reach 4,500 units, compared to 4,000 units in 2022.
Last year's 200 entries grew to 250 this year, a {25|12}% increase.
The number of cases increased from 200 to 250 (+{25|12}%).
Sales rose {25|12}% from 200 to 250.
Sales rose from 200 to 250, an increase of {25|12}%.
Sales rose from 200 to 250 ({25|12}%).
Membership climbed to 4,830 from 4,200, up {15|18} percent.
The museum drew 61,500 visitors in 2023, up {23|32}% from 50,000 in 2022.
The museum drew 61,500 visitors, a {23|32} per cent rise on last year's 50,000.
Revenue was $48.3 million, compared with $42.0 million a year earlier, an increase of {15|19}%.
Revenue was $48.3 million in 2024 and $42.0 million in 2023, an increase of {15|19}%.
Revenue was $48.3 million, against $42.0 million in 2023. This is an increase of {15|19}%.
Revenue was $48.3 million in 2024 compared to $42.0 million in 2023. The increase of ${6.3|7.3} million helped.
Costs fell by ${1.4|2.4} million, or 10%, to $12.6 million from $14.0 million.
Costs fell by $1.4 million, or {10|15}%, to $12.6 million.
Costs were $12.6 million, a decrease of $1.4 million or {10.0|14.0}% on the prior year.
Profit grew {8.0|6.0}% to £27.0m (2023: £25.0m).
Unemployment fell by {1.5|2.5} percentage points, from 7.2% to 5.7%.
The margin widened {130|180} basis points to 38.7% from 37.4%.
Support stood at 46%, down {six|nine} points from 52% in May.
A {20|30}% drop in burglaries, from 1,450 to 1,160, was reported.
The fare went from $2.50 to $3.00, a {20|25}% hike.
The population grew from 1.2 to 1.5 million between 2000 and 2020, a rise of {25|45}%.
Output was 840 tonnes, {20|30}% higher than the 700 tonnes of 2021.
Enrolment increased by {119|191} students, from 1,501 in 2018 to 1,620 in 2019.
Exports jumped nearly {50|70}% to 1,480 units from 1,000.
Rents rose more than {20|30}%, from $1,215 to $1,500.
The herd shrank from 480 animals in 2010 to 360 in 2020, a decline of about {25|40}%.
The council cut its budget from £80 million to £60 million, a {25|33}% reduction.
Cases fell from 250 to {200|300} last week.
The fleet doubled from 40 to {80|55} buses.
Prices increased from $80 to $100, which is a {25|20}% increase.
The average wait fell {25|35}% in the trial, from 48 minutes to 36 minutes.
Income rose 10% to $55.0 million from $50.0 million, while debt fell {20|30}% to $16.0 million from $20.0 million.
Compared with 400 in 2022, the clinic saw 500 patients in 2023, an increase of {25|35}%.
The number of pupils rose from 400 to 500. That is a {25|35}% increase.
The town had 8,000 residents in 2010. By 2020 it had 10,000, an increase of {25|45}%.
From 2019 to 2023, ridership increased by {25|35}% (from 1.60 million to 2.00 million trips).
The stock closed at $45.00, down ${5.00|6.00} from Monday's close of $50.00.
"""
SHARES = """
Women made up 120 of the 400 staff, or {30|40}% of the workforce.
In the treatment arm, 18 of 90 patients ({20|30}%) relapsed, compared with 27 of 90 (30%) on placebo.
The survey was sent to 500 people and 200 responded ({40|50}%).
In all, 30 of 120 ({25|40}%) had a fever.
Only 45 of the 180 firms that replied, or {25|35} percent, had a plan.
The drug helped {62|72}% of patients (93/150).
Nausea was common (18/72, {25|35}%).
Some 312 students ({26|36}%) of the 1,200 enrolled live on campus.
Wages took $3.0 million, or {25|35}% of the $12.0 million budget.
Exports were $150 million, representing {30|40}% of total sales of $500 million.
Of the 240 patients, 60 (25%) smoked and 96 ({40|45}%) drank.
We surveyed 1,200 adults. Of these, 300 ({25|40}%) own a bicycle.
We enrolled 250 children. Fever occurred in 50 ({20|28}%).
The sample had 90 women (60%) and 60 men ({40|45}%).
Infections arose in 20 (10%), falls in 30 (15%), bleeding in 14 ({7|9}%) and clots in 8 (4%).
One in five households ({20|35}%) has no car.
She won 18 out of 24 matches, a success rate of {75|85}%.
About {40|60}% of the 500 guests (200) stayed overnight.
The bill passed with 60 of the 100 votes, or {60|66}%.
Nine of the twelve judges ({75|85}%) agreed.
Of 800 people surveyed, 200, or {25|35}%, said no.
Out of the 689 events, 85 were doubles. This accounts for {12|21}% of the events.
Forty of the 120 schools, or about {a third|half}, closed.
Turnout was {64|74}%, with 3,200 of 5,000 eligible voters taking part.
Of the 400 applicants, 100 were accepted, an acceptance rate of {25|35}%.
A total of 84 of 210 participants ({40.0|44.0}%; 95% CI, 33.3 to 47.0) responded.
"""
TOTALS = """
There were {45|54} injuries in total: 20 minor, 15 moderate and 10 severe.
Tickets cost $40, parking $10 and dinner $35, a total of ${85|95}.
Assets were ${73.8|51.1} million, which included $69.9 million held in the U.S. and $3.9 million held outside it.
The 14 new and 22 old cases add up to {36|38}.
Labour won {40|60}% of the vote, the Conservatives 35% and the Liberals 25%.
The {155|165} islands consist of 42 granitic and 113 coralline ones.
The grant of ${9.5|8.5} million comprises $4.0 million for roads, $3.5 million for schools and $2.0 million for parks.
The trial enrolled {120|130} adults (70 women and 50 men).
The firm has {310|330} staff: 200 in Leeds, 80 in York and 30 in Hull.
We spent $120 on food, $80 on fuel and $45 on tolls, for a total of ${245|265}.
There were 14 deaths in May, 22 in June and 9 in July, {45|55} in all.
Of the {500|520} seats, 210 went to the left, 190 to the right and the remaining 100 to independents.
Assets were ${80.6|86.0} million, which included $77.3 million held at home and $3.3 million held outside it.
Spending of ${30|20} million included $18 million for pay and $9 million for rent.
Cash flow was ${45.1|54.1}m, consisting of $20.4m of income and $38.2m of charges, offset by $13.5m of stock.
Asian {50|55}% (includes Filipino 35.3%, Chinese 6.8%, Korean 4.2%, and other Asian 3.7%), Pacific 50%
The vote was split: {45|55}% for, 40% against, and 15% undecided.
Some {60|70}% of the land is farmed, and the remaining 40% is forest.
The school has {640|660} pupils. Of these, 330 are girls and 310 are boys.
A total of {57|67} people were hurt, including 40 passengers, 12 crew and five others.
The bench has {12|14} judges - 6 Dutch-speaking and 6 French-speaking.
The project will cost ${12|15}m in total: $7m from the state, $3m from the city and $2m from donors.
The club has 40 juniors, 25 seniors and 10 coaches, totalling {75|85} members.
The first phase cost $4 million and the second $6 million, bringing the total to ${10|13} million.
The {200|220} participants were divided into three groups of 80, 70 and 50.
Group A had 45 patients, group B had 50 and group C had 55. The total was {150|160} patients.
"""
RESULTS = """
Revenue climbed to $4.8 billion from $4.0 billion, an increase of {20|28}%.
The company earned $90 million on sales of $600 million, a margin of {15|19}%.
Turnover was {10|16} per cent higher at £88m, against £80m last time.
The bill passed 61 to 39, a margin of {22|32} votes.
Questionnaires were sent to 800 nurses and 520 were returned (response rate {65|56}%).
We screened 940 records, excluded 815, and included the remaining {125|135} studies.
After excluding 37 of the 412 volunteers, {375|385} remained for analysis.
The city's population grew from 82,000 in 2010 to 94,300 in 2020, or by {15|18} percent.
Shares fell 12p, or {4|7} per cent, to 288p.
We annotated 2,400 sentences; {600|660} of them (25%) contain an error.
Research spending of $45 million was {9|12}% of the company's $500 million in sales.
In 2019 there were 1,500 cases. By 2023 the number had risen {40|60}% to 2,100.
The coat, reduced from £200 to £150, is {25|35}% off.
The offer of $36 a share is a {20|28}% premium to Friday's closing price of $30.
The number of beds was cut by a third, from 900 to {600|450}.
The Lakers won 112-98, a {14|16}-point victory.
The company will cut 900 of its 6,000 jobs, about {15|25}% of the workforce.
Sales and profit rose {10|18}% and 20% to $110m and $24m, from $100m and $20m, respectively.
A quarter of the 800 respondents ({200|250}) said no.
Nearly two-thirds of patients ({130|90} of 200) improved.
Overall, 87 patients were enrolled. Fifty-two ({60|66}%) were men.
"""
LISTS = [
    "The budget of ${900|950} is spent as follows:\n\nRent: $500\n\nFood: $250\n\nTravel: $150",
    "- Rent: $500\n\n- Food: $250\n\n- Travel: $150\n\n- Total: ${900|950}",
    "Rent: $500\nFood: $250\nTravel: $150\nTotal: ${900|950}",
]
EQUATIONS = """
So 12 × 3 + 4 = {40|42}.
Then (8 + 4) / 3 = {4|5}, as before.
We get 1,250 − 375 = {875|885}.
Hence 20% of 80 is {16|18}.
The gain was ${800|900} ($1,500 − $700).
Seven times eight is {56|54}.
The ratio is 45/60 = {0.75|0.85}.
The share is 45/60 = {75|85}%.
That gives 2.5 × 4.2 = {10.5|11.5} in all.
The mean of 2, 4 and 9 is {5|6}.
The area is 5 m × 3 m = {15|18} square metres.
It costs $12 × 5 = ${60|65}.
Then 3 × 4 + 2 = 12 + 2 = {14|16}.
"""
CONVERSIONS = """
The summit stands at 3,000 metres ({9,843|8,943} feet).
Bake at 350°F ({175|200}°C).
The trail is 10 km ({6.2|16} miles) long.
The trail is 100 km (about {60|80} miles).
It reached 38°C ({100|110}°F) at noon.
Nights fall to -4°C ({25|35}°F).
He weighs 176 pounds, or {80|90} kg.
The farm covers 50 hectares ({124|142} acres).
Gusts hit 90 mph ({145|115} km/h).
The dose was 2.5 g ({2,500|250} mg).
They dive 10–20 m (33–{66|86} ft).
Rain of 250 mm ({10|15} in) fell.
Note that 1 inch = {2.54|3.54} cm.
The wall is 8 feet ({2.4|3.4} meters) high.
The test takes 90 minutes ({1.5|2.5} hours).
"""
DURATIONS = """
She reigned for {45|54} years, from 1558 to 1603.
The {30|40}-year war (1618–1648) ruined the region.
The mill opened in 1902. It closed {60|70} years later, in 1962.
In 1989, {28|38} years after it was built in 1961, the wall fell.
He was born in 1879 and died in 1955 at the age of {76|67}.
The composer (1770–1827) died at age {56|65}.
The survey ran from 1995 to 2010, a period of {15|25} years.
Born on 3 May 1950, she retired in 2015, aged {65|56}.
Over the {20|30} years between 1990 and 2010, the lake shrank.
"""
CORRECT = """
In total, we counted 331 gulls, 170 terns and 98 geese.
Sales rose 3% to $1.1 billion from $1.0 billion.
Sales grew 5% a year, from 100 in 2010 to 163 in 2020.
Accuracy rose from 90.0% to 95.0%, an error reduction of 50%.
The rate rose 5% from 10% to 15%.
Sales rose 5% and 8% to 210 and 324 from 200 and 300, respectively.
Rigs were up 14 to 164, against 422 a year ago.
The yen rose from 153 to 150 to the dollar.
She climbed from 12 to 3 in the rankings.
Prices will rise 10 to 15% from 200.
Of 100 patients, including 60 women and 70 smokers, none died.
The score was 86.7 (86.1 recall, 87.2 precision).
We bought 3 boxes of 12 eggs, for a total of 36 eggs.
He is 5 ft 10 in (178 cm) tall.
It warmed by 2°C (3.6°F).
The ship displaces 1,000 tons (1,016 tonnes).
Serve 5 years or 60 days.
If x + 3 + 4 = 12, then x is 5.
They won 3-1 and 2-0 is the record.
Since 7 ÷ 2 = 3 remainder 1, one is left.
So 1/2 + 1/4 = 3/4.
We have 10 / 3 = 3.33, and 2 / 3 = 0.66.
Then 1 ft + 6 inches = 18 inches.
The 3 of us (40%) left.
In 5 of the 10 years, 30% of the crop failed.
For 3 years between 1990 and 2000 he lived abroad.
The board of 8 consists of a chair, 4 members and 3 observers.
The 5,000 seats comprise 1500 in the north, 2000 in the south, 700 upstairs and 800 in boxes.
Prices were $500 ($450-$550).
The deficit of $630m compared with a $209m deficit in May and a $723m shortfall in April.
In all, 253 shares had vested, 200 had lapsed, and the remaining 93 will vest in May.
Output was 28,000 last year, down 33% from a year earlier, and will reach 44,000.
Sales rose in the second half of the year to 300 from 250.
Some 38 of the 120 schools, or about a third, closed.
A THİRD OF THE 120 SCHOOLS (40) CLOSED.
"""


def cases(*texts):
    return [line for text in texts for line in text.strip().splitlines()]


@pytest.mark.parametrize("source", cases(CHANGES, SHARES, TOTALS, RESULTS, EQUATIONS, CONVERSIONS, DURATIONS) + LISTS)
def test_a_slip_is_caught_and_its_correction_is_not(source):
    assert_caught(source, "arithmetic")


@pytest.mark.parametrize("source", cases(CORRECT))
def test_text_that_only_looks_wrong_passes(source):
    assert [finding.reason for finding in findings(source)] == []


@pytest.mark.parametrize(
    ("source", "reason", "suggestion", "others"),
    [
        ("Sales rose 12% from 200 to 250.", "From 200 to 250 is a change of 25%, not 12%.", "25", ["200", "250"]),
        ("It hit 30 of 120 (40%).", "30 of 120 is 25%, not 40%.", "25", ["30", "120"]),
        ("It is 10 km (16 miles).", "10 km is 6 miles, not 16 miles.", "6", ["10"]),
        (
            "The $9.9 million comprises $4.0 million and $3.5 million.",
            "$4.0 million + $3.5 million = $7.5 million, not $9.9 million.",
            "7.5 million",
            ["4.0 million", "3.5 million"],
        ),
    ],
)
def test_a_finding_shows_the_sum(source, reason, suggestion, others):
    (finding,) = findings(source)
    assert (finding.reason, finding.suggestion) == (reason, suggestion)
    assert [numeral.text for numeral in finding.others] == others
