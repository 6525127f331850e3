"""Read a parameter file as ROS does, so that a node and the tools around it see the same values."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml

from wbik_core.errors import ConfigError
from wbik_core.files import PathLike, read_yaml
from wbik_core.model.locate import resolve

MAX_PARAMETERS = 20_000
MAX_DEPTH = 32  # of nested mappings
PARAMETERS_KEY = "ros__parameters"

Section = tuple[str, dict[str, Any]]  # a node name, which may hold wildcards, and its parameters with dotted keys


class _Entries(dict[Any, Any]):
    """A YAML mapping that also keeps its entries as they were written. ROS reads every entry of a repeated key."""

    written: list[tuple[Any, Any]]


class _Loader(yaml.SafeLoader):
    """Loads mappings as `_Entries`. A key is always text, as in ROS, so `on` or `1` can name a namespace or a joint."""

    def construct_entries(self, node: yaml.MappingNode) -> _Entries:
        self.flatten_mapping(node)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise yaml.YAMLError(f"a key of the mapping at line {node.start_mark.line + 1} is a list or a mapping")
        written = [(key.value, self.construct_object(value, deep=True)) for key, value in node.value]
        entries = _Entries(written)
        entries.written = written
        return entries


_Loader.add_constructor(_Loader.DEFAULT_MAPPING_TAG, _Loader.construct_entries)


def flatten(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested mappings as one mapping with dotted keys, which is how ROS names parameters."""
    count = itertools.count(1)

    def walk(level: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        for key, value in _entries(level):
            if next(count) > MAX_PARAMETERS:
                raise ConfigError(f"the config has more than {MAX_PARAMETERS} parameters")
            if not isinstance(value, Mapping):
                yield f"{prefix}{key}", value
            elif depth < MAX_DEPTH:
                yield from walk(value, f"{prefix}{key}.", depth + 1)
            else:
                raise ConfigError(f"the config is nested more than {MAX_DEPTH} levels deep")

    return dict(walk(mapping, "", 0))


def read_parameter_file(location: PathLike, node: str = "wbik") -> dict[str, Any]:
    """The parameters that a node reads from a ROS parameter file, or all of a plain YAML mapping, with dotted keys.

    In the name of a section, `*` matches one part of the node's full name and `**` any number of parts. Sections
    apply in the order in which their names first appear, so a later one overrides an earlier, more specific one.

    Args:
        location: A path or a `package://` URL.
        node: The node's full name, such as "/left/wbik". A name without a slash means the node in the root
            namespace or, if the file has nothing for that one, the only node of that name in the file.
    """
    try:
        content = read_yaml(resolve(location), _Loader)
    except RecursionError:
        raise ConfigError(f"{location} is nested more than {MAX_DEPTH} levels deep") from None
    flat, sections = flatten(content), _sections(content)
    if not sections:
        if key := next((key for key in flat if re.search(r"(^|\.)ros_*parameters\.", key, re.IGNORECASE)), None):
            raise ConfigError(f"{location}: in {key!r}, the key under the node's name must be {PARAMETERS_KEY}")
        return flat
    values = _parameters_of(sections, node)
    if "/" not in node and not values.keys() - {"use_sim_time"}:
        named = [name for name, _ in sections if name.rpartition("/")[2] == node]
        if len(nodes := list(dict.fromkeys(name for name in named if "*" not in name) or named)) > 1:
            raise ConfigError(f"{location} has parameters for {' and '.join(nodes)}; say which node is meant")
        values = _parameters_of(sections, nodes[0]) if nodes else values
    if not values:
        names = ", ".join(name for name, _ in sections[:10])
        raise ConfigError(f"{location} has no parameters for a node named {node!r}, only for {names}")
    return values


def _entries(mapping: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    return mapping.written if isinstance(mapping, _Entries) else mapping.items()


def _sections(content: Mapping[str, Any]) -> list[Section]:
    """The file's sections. The keys above `ros__parameters` join to a node's name, and equal names share a section."""
    sections: dict[str, dict[str, Any]] = {}

    def walk(level: Mapping[str, Any], name: str, nested: bool) -> str:
        for key, value in _entries(level):
            if not isinstance(value, Mapping):
                continue
            if nested and key == PARAMETERS_KEY:
                sections.setdefault(name, {}).update(flatten(value))
            elif nested:
                # On leaving a key, rcl drops only the last part of the name: after `a/b:`, its siblings are under `a`.
                name = walk(value, f"{name.removesuffix('/')}/{key}", True).rpartition("/")[0]
            else:
                walk(value, key, True)
        return name

    walk(content, "", False)
    return [("/" + "/".join(_parts(name)), values) for name, values in sections.items()]


def _parameters_of(sections: list[Section], node: str) -> dict[str, Any]:
    return {key: value for name, values in sections if _matches(name, node) for key, value in values.items()}


def _matches(pattern: str, node: str) -> bool:
    """Whether a section's name, with its wildcards, matches a node's full name."""
    parts, matched = _parts(node), {0}  # how many of the node's parts the pattern so far can match
    for token in _parts(pattern):
        if token == "**":
            matched = set(range(min(matched, default=len(parts) + 1), len(parts) + 1))
        else:
            matched = {count + 1 for count in matched if count < len(parts) and token in ("*", parts[count])}
    return len(parts) in matched


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part]
