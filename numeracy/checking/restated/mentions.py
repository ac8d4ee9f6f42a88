"""What the words around an amount say that it is, and of which year."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from unicodedata import normalize

from numeracy.checking.dates import MONTH
from numeracy.checking.document import Block, Document
from numeracy.checking.quantities import Quantity, Sentence, sentences_of
from numeracy.checking.roles import MOVE, Role, roles_of

_STOP = frozenset(
    """a an the of in on at for to by from with and or as is are was were be been being has have had its their our
    this that these those it we they which who there s total overall all approximately about respectively also then so
    company group fiscal year ended ending end full period during million billion thousand per cent percent amount
    consolidated his her fy stood vs pct mln dlrs said""".split()  # noqa: SIM905
)
_ALIKE = {"sale": "revenue", "turnover": "revenue", "expense": "cost", "spending": "cost", "earning": "income"}
_ALIKE |= {"profit": "income", "average": "mean", "operation": "operating", "staff": "employee", "outflow": "used"}
# Words that a writer turns to so as not to repeat one.
_TOPICS = {
    word: words.split()[0]
    for words in (
        "kill killed dead death died toll fatality",
        "employ employed employee workforce worker job",
        "cost price worth valued deal sold paid pay",
        "population resident inhabitant",
        "student pupil enrolment enrollment",
        "visitor attendance attended crowd",
        "capacity seat",
        "survey poll respondent",
        "height high tall",
        "length long",
        "depth deep",
        "debt owe owed",
        "unemployment jobless",
    )
    for word in words.split()
}
YEAR = re.compile(r"(?<![\d.,$])(?:FY ?)?((?:1[89]|20)\d\d)(?![\d%]|[.,]\d)|\bFY ?(\d\d)\b")
_WHEN = re.compile(
    rf"\b(?:(?:for|in|during|as of|as at|at|on|by) )?(?:the )?(?:(?:fiscal|financial|full|calendar) )?(?:years? )?"
    rf"(?:end(?:ed|ing) )?(?:\d\d? )?(?:{MONTH},? )?(?:\d\d?, ?)?(?:FY ?\d\d(?:\d\d)?|(?:1[89]|20)\d\d)\b(?: and (?:19"
    r"|20)\d\d)?"
)
_LINK = re.compile(
    r"(?:,? (?:which )?(?:(?:ha[sd]|have|also|now|still|then) )?(?:was|were|is|are|of|at|totall?(?:ed|ing|s)|amount"
    r"(?:ed|s) to"
    rf"|reach(?:ed|es)|(?:stood|stands|remain(?:ed|s)|c[ao]mes? in) at|came to|equal(?:s|l?ed)|costs?|averaged"
    rf"|(?:{MOVE})(?: \w+ly)?(?: (?:by|to|from))?)|\s?[:=(])(?: (?:only|just|now|still|an?))?\s?\Z",
    re.IGNORECASE,
)
_IDLE = re.compile(rf"{MOVE}|compared|versus|prior|previous|same|last|earlier|ago")
_CLAUSE = re.compile(
    r"[;:(•]|,(?! (?:net|general|plant|development|tax))|\b(?:that|while|but|whereas|because|due to|driven by|offset by"
    r"|with|includ\w+"
    r"|consist\w+ of|compris\w+|attributable to(?= an?\b)|reported|recorded|posted|had|has|have|said|reflects?"
    r"|based on)\b|\band(?= (?:an?|the|its|our)\b)"
)
_ASIDE = re.compile(r"[;,.]|\b(?:and|but|which|due|driven|because|compared|from)\b")
_CONTRAST = re.compile(
    r"\b(?:another|other|additional|further|remaining|previous(?:ly)?|earlier|originally|initial(?:ly)?|instead"
    r"|if"
    r"|suppose|assum\w+|would|could|example|then|next|last|now|revised|forecast|expect\w*|excluding|only|each|first"
    r"|second|third|fourth|respectively|however|contrast|whereas|while|versus|when|after|before|ago|until|also|not"
    r"|without|vs)\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[\w,;] )[A-Z][\w-]*|\b[A-Za-z]+\d\w*")
_DATE = re.compile(rf"\b(?:(?:1[0-9]|20)\d\d|{MONTH}(?: \d\d?)?|(?:first|second|third|fourth)(?= quarter| half))\b")
_TOKEN = re.compile(r"\d[\d,.]*\d|\w+|\S")
_MONTH = re.compile(rf"\b{MONTH}\b")
_PHRASE = re.compile(r"[\s-]?(?:(?:of|in|on|for) )?(?:the |our |its )?((?:[^\W\d][\w'’&-]* ?){1,7})")
_PHRASE_END = re.compile(
    r"\b(?:and|or|but|in|on|for|to|from|with|at|by|as|that|who|which|was|were|is|are|ha[sd]|have|during|compared|while"
    r"|a|an"
    r"|will|would|than|after|before|when|across|over|under|last|this|because|due|primarily|mainly)\b"
)


@dataclass(frozen=True, eq=False)
class Mention:
    quantity: Quantity
    sentence: Sentence
    role: Role
    subject: tuple[str, ...]  # "net sales" in "Net sales rose to $5m from $4m", for both amounts
    object: tuple[str, ...]  # "net income" in "$5m of net income"
    siblings: list[Quantity]  # the amounts that share its subject
    year: int | None  # one that its own words give
    setting: int | None  # the last year that the text has named
    heading: str
    order: int  # of its sentence, in the document
    words: frozenset[str]  # of the whole sentence

    @cached_property
    def left(self) -> tuple[str, ...]:
        return words_of(re.split(r"[;.] ", self.quantity.before[-120:])[-1])[-4:]

    @cached_property
    def nearby(self) -> frozenset[str]:
        right = words_of(_ASIDE.split(self.quantity.after[:80])[0])[:3]
        return frozenset(word for word in (*self.subject, *self.left, *right) if not _IDLE.fullmatch(word)) | {
            *self.object[:1]
        }

    @cached_property
    def topics(self) -> frozenset[str]:
        """The sentence's words, cut so that `ordered` meets `order`."""
        return frozenset(map(topic_of, self.words))

    @cached_property
    def leading(self) -> tuple[str, ...]:
        """The four words or marks before it, the nearest first."""
        start = self.quantity.start
        return tuple(_TOKEN.findall(self.sentence.block.text[max(start - 60, 0) : start].lower())[:-5:-1])

    @cached_property
    def trailing(self) -> tuple[str, ...]:
        end = self.quantity.end
        return tuple(_TOKEN.findall(self.sentence.block.text[end : end + 60].lower())[:4])

    @cached_property
    def window(self) -> frozenset[str]:
        """The topics on either side, as far as the next amount."""
        before, after = words_of(self.quantity.before[-80:])[-5:], words_of(self.quantity.after[:60])[:4]
        return frozenset(map(topic_of, (*self.subject, *before, *after)))

    @cached_property
    def other_values(self) -> frozenset[float]:
        return frozenset(each.value for each in self.sentence.quantities if each is not self.quantity)

    @cached_property
    def dates(self) -> frozenset[str]:
        """The years and days that its sentence names."""
        return frozenset(_DATE.findall(self.sentence.text))

    @cached_property
    def opening(self) -> frozenset[str]:
        return frozenset(words_of(self.sentence.quantities[0].before[:80])[:3])

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name.lower() for name in _NAME.findall(self.sentence.text) if name not in self.months)

    @cached_property
    def months(self) -> frozenset[str]:
        return frozenset(_MONTH.findall(self.sentence.text))

    @cached_property
    def contrasts(self) -> frozenset[str]:
        clause = f"{self.quantity.before[-160:]} {_ASIDE.split(self.quantity.after[:100])[0]}"
        return frozenset(word.lower() for word in _CONTRAST.findall(clause))


@lru_cache(maxsize=5_000)
def words_of(text: str) -> tuple[str, ...]:
    """The words that carry meaning, in one form each."""
    return tuple(filter(None, map(_stem, re.findall(r"[^\W\d_]+", normalize("NFKC", text)))))


@lru_cache(maxsize=50_000)
def _stem(written: str) -> str:
    word = written.lower()
    stem = re.sub(r"(?<=..[^su])s\Z|(?<=ss)es\Z", "", re.sub(r"(?<=..)ies\Z", "y", word))
    return "" if word in _STOP or stem in _STOP or _MONTH.fullmatch(written) else _ALIKE.get(stem, stem)


@lru_cache(maxsize=50_000)
def topic_of(word: str) -> str:
    return _TOPICS.get(word) or re.sub(r"(?<=...)(?:ed|ing|e)\Z", "", word)[:6]


@lru_cache(maxsize=5_000)
def years_in(text: str) -> list[int]:
    return [int(long) if long else 2000 + int(short) for long, short in YEAR.findall(text)]


def mentions_in(document: Document) -> list[Mention]:
    sentences: dict[Block, list[Sentence]] = {}
    for sentence in sentences_of(document):
        sentences.setdefault(sentence.block, []).append(sentence)
    mentions: list[Mention] = []
    heading, setting = "", None
    for block in document.passages:
        if block.role == "heading" or (
            len(block.text) < 80 and block not in sentences and not block.text.endswith((".", ":"))
        ):
            heading, setting = block.text, max(years_in(block.text), default=setting)
        for sentence in sentences.get(block, []):
            first = sentence.quantities[0]
            setting = max(
                years_in(first.before) or years_in(_ASIDE.split(re.sub(r", (?=\d{4})", " ", first.after))[0][:50]),
                default=setting,
            )
            mentions += _mentions(sentence, setting, heading, len(mentions))
    return [mention for mention in mentions if not mention.quantity.is_in_words]


def _subject(before: str) -> tuple[str, ...]:
    text = re.sub(r"\s+", " ", re.sub(r"\([^()]{0,40}\)", "", _WHEN.sub("", before[-200:])))
    text = re.sub(r"(?: ,)+", "", text)
    link = _LINK.search(text[-50:])
    return words_of(_CLAUSE.split(text[: len(text) - len(link[0])])[-1])[-9:] if link else ()


def _object(after: str) -> tuple[str, ...]:
    phrase = _PHRASE.match(after)
    return words_of(_PHRASE_END.split(phrase[1])[0]) if phrase else ()


def _mentions(sentence: Sentence, setting: int | None, heading: str, order: int) -> list[Mention]:
    mentions: list[Mention] = []
    found, roles, words = sentence.quantities, roles_of(sentence), frozenset(words_of(sentence.text))
    dated = _listed_years(sentence)
    for index, (quantity, role) in enumerate(zip(found, roles, strict=True)):
        subject, siblings = _subject(quantity.before), [quantity]
        gap = words_of(_WHEN.sub("", quantity.before))
        news = (
            [word for word in gap if not _IDLE.fullmatch(word) and word not in mentions[-1].subject] if index else gap
        )
        is_bare = len(news) <= (role in ("old", "new"))
        if (
            index
            and is_bare
            and (role != "level" or not gap)
            and not _object(quantity.after if role == "level" else "")
        ):
            subject, siblings = mentions[-1].subject, mentions[-1].siblings
            siblings.append(quantity)
        tail = re.split(r"[;(]|\b(?:compared|from|and|to|versus|while|but|due|with)\b|,(?! \d{4})", quantity.after)[0]
        head = quantity.before if len(siblings) == 1 or quantity.before.rstrip().endswith(":") else ""
        years = years_in(tail) or years_in(re.split(r";|\band\b(?! \d{4})", head)[-1] if index else head)
        if len(siblings) > 1 and not years and role == "new":
            years = years_in(siblings[0].before)
        year = years[0] if len(set(years)) == 1 and "respectively" not in sentence.text else None
        naming = role, subject, _object(quantity.after), siblings
        mentions.append(Mention(quantity, sentence, *naming, dated.get(quantity, year), setting, heading, order, words))
    return mentions


def _listed_years(sentence: Sentence) -> dict[Quantity, int]:
    """`$5m and $4m in 2024 and 2023, respectively`."""
    years = list(dict.fromkeys(years_in(sentence.text))) if "respectively" in sentence.text else []
    lists = [own for own in sentence.lists if len(own) == len(years) > 1]
    return {quantity: year for own in lists for quantity, year in zip(own, years, strict=True)}
