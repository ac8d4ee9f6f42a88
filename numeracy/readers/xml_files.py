"""XML whose entities can neither read other files nor blow up memory."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from numeracy.errors import UserError
from numeracy.readers.opening import open_bytes

MAX_DEPTH = 100


def read_xml(path: Path) -> Element:
    try:
        with open_bytes(path) as file:
            root = ElementTree.parse(file).getroot()
    except DefusedXmlException as error:
        raise UserError(f"{path} declares XML entities, which are unsafe. Write the characters themselves.") from error
    except (ParseError, LookupError, ValueError) as error:  # the last two are for unknown encodings
        raise UserError(f"{path} is not valid XML ({error}). Mend it, or copy the file again if it was cut.") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in parent]
    if level:
        raise UserError(f"{path}: the nesting is over the limit of {MAX_DEPTH} levels. Flatten the data.")
    return root
