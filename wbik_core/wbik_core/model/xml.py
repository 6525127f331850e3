"""XML parsing that accepts what urdfdom's parser accepts, with errors that name the element."""

import codecs
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from lxml import etree

from wbik_core.errors import ModelError
from wbik_core.files import MAX_TEXT_BYTES

Element = Any  # lxml's

# urdfdom has no namespaces: <drake:joint> is just another name, declared or not. This stands for the colon in lxml.
COLON = "-.-"

_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*(<\?xml[^>]*\?>)?")
_MARKUP = re.compile(
    rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<[!?][^>]*>?"
    rb"""|<(?P<closing>/?)\s*(?P<name>[^\s<>/"']*)(?P<rest>(?:[^<>"']+|"[^"]*"|'[^']*')*)(?P<end>>?)""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""(?<![^\s"'])([^\s="']+)(\s*=\s*)("[^"]*"|'[^']*')""")
_RAW_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def top_tag(text: str | bytes) -> str:
    """The name of a document's first element; empty if it has none."""
    names = (match["name"] for match in _MARKUP.finditer(_as_bytes(text)))
    return next(filter(None, names), b"").decode(errors="replace")


def parse_robot(text: str | bytes, kind: str) -> Element:
    """The <robot> element of a URDF or SRDF. No entity is expanded and nothing is fetched."""
    if len(text) > MAX_TEXT_BYTES:
        raise ModelError(f"the {kind} is larger than {MAX_TEXT_BYTES >> 20} MiB")
    document = _as_bytes(text)
    if not (well_formed := b"".join(_robot_markup(document))).strip():
        found = f"its top element is <{tag}>" if (tag := top_tag(text)) else "it is not valid XML"
        raise ModelError(f"the {kind} has no <robot>: {found}")
    declaration = _DECLARATION.findall(document)[0] if document is text else b""  # for its encoding
    try:
        return etree.fromstring(declaration + well_formed, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        hint = "; save the file as UTF-8" if re.search("encoding|UTF-8", error.msg) else ""
        raise ModelError(f"the {kind} is not valid XML: {error.msg.replace(COLON, ':')}{hint}") from error


def to_text(element: Element) -> str:
    return str(etree.tostring(element, encoding="unicode")).replace(COLON, ":")


def _as_bytes(text: str | bytes) -> bytes:
    if isinstance(text, bytes) and text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace")
    return text.encode(errors="replace") if isinstance(text, str) else text


def _robot_markup(document: bytes) -> Iterator[bytes]:
    """The first top-level <robot> in pieces, on the same lines, with the flaws that urdfdom overlooks repaired.

    Comments and declarations go; prefixes, raw ampersands and control characters are made legal. lxml's own recovery
    would drop characters from names and accept a truncated file.
    """
    depth, position, inside = 0, 0, False
    for match in _MARKUP.finditer(document):
        between, position = document[position : match.start()], match.end()
        yield _escaped(between).replace(b">", b"&gt;") if inside else b"\n" * between.count(b"\n")
        inside |= depth == 0 and match["name"] == b"robot"
        if inside and match["name"] is not None:
            rest = _ATTRIBUTE.sub(_legal_attribute, match["rest"])
            yield b"<" + match["closing"] + match["name"].replace(b":", COLON.encode()) + rest + match["end"]
        else:
            yield match[0] if inside and match[0].startswith(b"<![") else b"\n" * match[0].count(b"\n")
        if match["name"] and not match["rest"].endswith(b"/"):
            depth += -1 if match["closing"] else 1
        if inside and depth == 0:
            return


def _legal_attribute(match: re.Match[bytes]) -> bytes:
    name, equals, value = match.groups()
    if name == b"xmlns":  # a default namespace would rename every element
        return b"\n" * match[0].count(b"\n")
    space = b"" if match.string[match.start() - 1 : match.start()].isspace() else b" "
    return space + name.replace(b":", COLON.encode()) + equals + _escaped(value).replace(b"<", b"&lt;")


def _escaped(text: bytes) -> bytes:
    return _CONTROL.sub(b" ", _RAW_AMPERSAND.sub(b"&amp;", text))


def lower_case(robot: Element, tags: Collection[str], attributes: Collection[str]) -> list[str]:
    """Put these names in lower case, and return a warning for each that was not.

    Most of them are optional, so an <Origin> would otherwise be passed over and leave a wrong model.
    """
    changed, pending = set(), list(robot)
    while pending:
        element = pending.pop()
        if (tag := element.tag.lower()) not in tags:
            continue
        if element.tag != tag:
            changed.add(f"<{element.tag}>")
            element.tag = tag
        for name in list(element.attrib):
            if name.lower() in attributes and name.lower() not in element.attrib:
                changed.add(f"the attribute {name}")
                element.set(name.lower(), element.attrib.pop(name))
        pending += element
    return [f"{name} is read as if in lower case, which other ROS tools do not do" for name in sorted(changed)]


def attribute(element: Element, name: str, owner: str) -> str:
    """A required attribute. `owner` says where the element is, for the error."""
    value = element.get(name, "").strip()
    if not value:
        raise ModelError(f"{owner}: <{element.tag}> has no {name!r} attribute")
    return value


def child(element: Element, tag: str, owner: str) -> Element:
    """A required child element."""
    found = element.find(tag)
    if found is None:
        raise ModelError(f"{owner}: <{element.tag}> has no <{tag}>")
    return found


def numbers(element: Element, name: str, owner: str, count: int, default: str | None = None) -> list[float]:
    """An attribute of `count` finite numbers; required unless there is a `default`."""
    text = attribute(element, name, owner) if default is None else element.get(name, "").strip() or default
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers"
        raise ModelError(f'{owner}: <{element.tag} {name}="{text}"> must be {wanted}')
    return values


def number(element: Element, name: str, owner: str, default: str | None = None) -> float:
    return numbers(element, name, owner, 1, default)[0]
