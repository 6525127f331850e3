"""Read a parameter file as ROS does, so that a node and the tools around it see the same values."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from wbik_core.errors import ConfigError
from wbik_core.files import PathLike, read_yaml
from wbik_core.model.locate import resolve

MAX_PARAMETERS = 20_000


class _Loader(yaml.SafeLoader):
    """A section that is written twice is one section, where PyYAML would drop the first."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        node.value = _joined(node.value)
        return node


def _joined(entries: list[tuple[yaml.Node, yaml.Node]]) -> list[tuple[yaml.Node, yaml.Node]]:
    """A mapping's entries, with each repeated section extending the one before it."""
    sections: dict[str, yaml.Node] = {}
    joined = []
    for key, value in entries:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<" and isinstance(value, yaml.MappingNode):
            if earlier := sections.get(key.value):
                value = yaml.MappingNode(value.tag, _joined(earlier.value + value.value))
            sections[key.value] = value
        joined.append((key, value))
    return joined


def flatten(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested mappings as one with dotted keys, as ROS sees a parameter file."""

    def entries(level: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        for key, value in level.items():
            if isinstance(value, Mapping) and depth < 8:
                yield from entries(value, f"{prefix}{key}.", depth + 1)
            else:
                yield f"{prefix}{key}", value

    flat: dict[str, Any] = {}
    for count, (key, value) in enumerate(entries(mapping, "", 0)):
        if count == MAX_PARAMETERS:
            raise ConfigError(f"the config has more than {MAX_PARAMETERS} parameters")
        flat[key] = value
    return flat


def read_parameter_file(location: PathLike, node: str = "wbik") -> dict[str, Any]:
    """One node's parameters from a ROS parameter file, or all of a plain YAML mapping, with dotted keys."""
    flat = flatten(read_yaml(resolve(location), _Loader))
    if not any(".ros__parameters." in key for key in flat):
        if node_key := next((key for key in flat if re.search(r"\.ros_*parameters\.", key, re.IGNORECASE)), None):
            raise ConfigError(f"{location}: in {node_key!r}, the key under the node's name must be ros__parameters")
        return flat
    parts = [(*key.partition(".ros__parameters.")[::2], value) for key, value in flat.items()]
    values = {name: value for owner, name, value in parts if re.split("[/.]", owner)[-1] in (node, "*", "**")}
    if not values:
        raise ConfigError(f"{location} has no parameters for a node named {node!r}")
    return values
