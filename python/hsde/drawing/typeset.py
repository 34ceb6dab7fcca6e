"""The equations of a deck, as HTML."""

import html.entities
import re

from markupsafe import Markup, escape

SIGNS = {"*": "\N{MIDDLE DOT}", "-": "\N{MINUS SIGN}", "~": "\N{TILDE OPERATOR}"}
PIECE = re.compile(
    r"(?:\^|\*\*)\s*(?P<power>[\w.]+)|(?P<name>`[^`]*`|[^\W\d][\w.]*)|[\d.]+(?:[eE][-+]?\d+)?|."
)


def symbol(name: str) -> Markup:
    """In Greek if it names such a letter, with its digits below the line."""
    stem = name.strip("`").rstrip("0123456789")
    letter = chr(html.entities.name2codepoint.get(stem, 0))
    is_greek = "\N{GREEK CAPITAL LETTER ALPHA}" <= letter <= "\N{GREEK SMALL LETTER OMEGA}"
    index = name.strip("`")[len(stem) :]
    return Markup("<i>{}</i><sub>{}</sub>").format(letter if is_greek else stem, index)


def typeset_line(line: str, states: list[str]) -> Markup:
    def piece(found: re.Match[str]) -> Markup:
        name, power = found["name"], found["power"]
        if power:
            return Markup("<sup>{}</sup>").format(typeset_line(power, states))
        if not name or (line[found.end() :].startswith("(") and name not in states):
            return escape(SIGNS.get(found[0], found[0]))
        if name[0] == "d" and (name[1:] in states or re.fullmatch(r"dt|dW\d*", name)):
            return Markup("d") + symbol(name[1:])
        return symbol(name)

    return Markup().join(map(piece, PIECE.finditer(line)))


def typeset(equations: str, states: list[str]) -> list[Markup]:
    lines = re.split("[;\n]", re.sub("#.*", "", equations))
    return [typeset_line(line.strip(), states) for line in lines if line.strip()]
