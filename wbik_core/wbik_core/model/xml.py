"""XML parsing whose errors name the element."""

import math
from collections.abc import Collection
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import errors

from wbik_core.errors import ModelError
from wbik_core.files import MAX_TEXT_BYTES


def parse_robot(text: str | bytes, kind: str) -> Element:
    """The <robot> element of a URDF or SRDF."""
    if len(text) > MAX_TEXT_BYTES:
        raise ModelError(f"the {kind} is larger than {MAX_TEXT_BYTES >> 20} MiB")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        is_vague = errors.XML_ERROR_INVALID_TOKEN in str(error)
        hint = "; look there for a stray character, or save the file as UTF-8" if is_vague else ""
        raise ModelError(f"the {kind} is not valid XML: {error}{hint}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2] if "xacro" not in element.tag else element.tag
    if root.tag != "robot":
        raise ModelError(f"the {kind}'s top element is <{root.tag}>, not <robot>")
    return root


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
