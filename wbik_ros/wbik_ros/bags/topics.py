"""Where the node's topics are in a bag."""

from collections.abc import Collection, Mapping

from wbik_core.errors import InputError, suggestion

# What the node's own recorder adds, so that a replay can repeat the run exactly.
TICK = "~/record/tick"  # Float64: the period, at every tick
ENABLE = "~/record/enable"  # Bool: a call of ~/enable
REST = "~/record/rest"  # Bool: a call of ~/go_to_rest
REWIND = "~/record/rewind"  # Int64: nanoseconds by which log times are ahead of the node's clock, which went back


class TopicResolver:
    """Resolves a node's topic names as ROS does. Either side of a remapping may be the node's name."""

    def __init__(self, node: str, remappings: Mapping[str, str]) -> None:
        self._node = "/" + node.strip("/")
        self._pairs = [(self.resolve(one), self.resolve(other)) for one, other in remappings.items()]
        self._remapped = {other: one for one, other in self._pairs} | dict(self._pairs)

    def resolve(self, name: str) -> str:
        """The full name, before remapping."""
        if name.startswith("~"):
            return f"{self._node}/{name[1:].lstrip('/')}"
        return name if name.startswith("/") else f"{self._node.rpartition('/')[0]}/{name}"

    def __call__(self, name: str) -> str:
        """The name in the bag."""
        return self._remapped.get(full := self.resolve(name), full)

    def check(self, own: Collection[str], recorded: Collection[str]) -> None:
        """Raise unless each remapping joins one of the node's `own` topics to a `recorded` one."""
        known = [self.resolve(name) for name in own]
        for one, other in self._pairs:
            mine, theirs = (one, other) if one in known else (other, one)
            if mine not in known:
                near = suggestion(one, known) or suggestion(other, known)
                raise InputError(f"cannot remap {one}:={other}: the controller uses neither topic{near}")
            if theirs not in recorded and mine not in recorded:
                raise InputError(f"cannot remap {one}:={other}: the bag has no {theirs}{suggestion(theirs, recorded)}")
