"""An Excel number as its sheet shows it, since `3.10`, `1,000` and `5%` are stored as 3.1, 1000 and 0.05."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

# Quoted or escaped text, a currency, a colour or padding, or a sign that stands for itself.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\d*\]|[_*].|([-+$€£¥%(): ])')
_LITERALS = rf"(?:{_LITERAL.pattern})*"
_SECTION = re.compile(
    rf"(?P<before>{_LITERALS})(?P<whole>[#0]+(?:,[#0]+)*)(?:\.(?P<decimals>0*#*))?"
    rf"(?:E\+(?P<exponent>0+))?(?P<after>{_LITERALS})"
)


def shown(value: float | date | time | timedelta, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        seconds = round(abs(value.total_seconds()))
        return f"{'-' if value.days < 0 else ''}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel shows 15 digits
    sections = number_format.split(";")
    own_section = number < 0 and len(sections) > 1
    section = _SECTION.fullmatch(sections[1] if own_section else sections[0])
    if section is None or not number.is_finite():  # General, fractions, conditions
        return f"{number:f}"
    before, after = (_LITERAL.sub(r"\1\2\3\4", section[side]) for side in ("before", "after"))
    if any(literal[4] == "%" for literal in _LITERAL.finditer(section["before"] + section["after"])):
        number *= 100
    sign = "-" if number < 0 and not own_section else ""
    return f"{sign}{before}{_digits(abs(number), section)}{after}".strip()


def _digits(number: Decimal, section: re.Match[str]) -> str:
    decimals = section["decimals"] or ""
    with localcontext(rounding=ROUND_HALF_UP):
        text, _, power = f"{number:.{len(decimals)}{'E' if section['exponent'] else 'f'}}".partition("E")
    whole, _, fraction = text.partition(".")
    whole = whole.lstrip("0").zfill(section["whole"].count("0"))
    if "," in section["whole"]:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    exponent = f"E{int(power) if number else 0:+0{len(section['exponent']) + 1}}" if power else ""
    return (whole + (f".{fraction}" if fraction else "") or "0") + exponent
