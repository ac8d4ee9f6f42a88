"""How large a document may be. docs/checking.md states these."""

from numeracy.errors import UserError

FILE_BYTES = 200_000_000  # of a Word or PDF file, which is mostly pictures
MARKUP_BYTES = 20_000_000  # of any other file
WORD_XML_BYTES = 50_000_000  # unpacked
CHARACTERS = 5_000_000  # of text
CELLS = 200_000  # in all tables
DEPTH = 100
PAGES = 2_000


def too_large(what: str) -> UserError:
    return UserError(f"is over the limit of {what}. Split it into smaller documents")
