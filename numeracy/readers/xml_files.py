"""XML whose entities can neither read other files nor blow up memory."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from numeracy.errors import UserError
from numeracy.readers import limits
from numeracy.readers.opening import blocks


class _ShallowTree(TreeBuilder):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.depth = path, 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > limits.MAX_DEPTH:
            raise limits.too_deep(self.path)
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def read_xml(path: Path) -> Element:
    parser = XMLParser(target=_ShallowTree(path))
    try:
        for block in blocks(path):
            parser.feed(block)
        return parser.close()
    except DefusedXmlException as error:
        raise UserError(
            f"{path} declares XML entities, which are refused because they can read other files or fill "
            "memory. Write the characters themselves and remove the declarations."
        ) from error
    except (ParseError, LookupError, ValueError) as error:  # the last two are for unknown encodings
        raise UserError(
            f"{path} is not valid XML ({error}). Mend it there, or copy the file again if it was cut short."
        ) from error
