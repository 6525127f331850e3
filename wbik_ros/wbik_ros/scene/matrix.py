"""The allowed-collision matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from wbik_core.errors import InputError


@dataclass(frozen=True)
class CollisionMatrix:
    """Which links and objects may touch. A pair's entry decides; without one, the defaults of its two names do.

    Attributes:
        names: Those that have a row.
        entries: For each name, its entries that differ from what the defaults give.
    """

    names: tuple[str, ...] = ()
    entries: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    defaults: Mapping[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, message: Any) -> "CollisionMatrix":
        """From an AllowedCollisionMatrix. As in MoveIt, only the entries above the diagonal are read."""
        names, rows = tuple(message.entry_names), [list(map(bool, row.enabled)) for row in message.entry_values]
        if {len(rows), *map(len, rows)} != {len(names)}:
            raise InputError(f"it must have {len(names)} rows of {len(names)} entries")
        if len(message.default_entry_names) != len(message.default_entry_values):
            raise InputError("its defaults must have one value for each name")
        entries: dict[str, dict[str, bool]] = {}
        defaults = dict(zip(message.default_entry_names, map(bool, message.default_entry_values), strict=True))
        matrix = cls(names, entries, defaults)
        for (i, one), (j, other) in combinations(enumerate(names), 2):
            if rows[i][j] != matrix.allows(one, other):
                entries.setdefault(one, {})[other] = entries.setdefault(other, {})[one] = rows[i][j]
        return matrix

    def allows(self, one: str, other: str) -> bool:
        """Without an entry, one of the two must have a default, and neither a default that forbids."""
        if one in self.entries and other in self.entries[one]:
            return self.entries[one][other]
        first, second = self.defaults.get(one), self.defaults.get(other)
        return bool(first or second) and False not in (first, second)

    def touching(self, name: str, others: Iterable[str]) -> tuple[str, ...]:
        """Those of `others` that it may touch."""
        if name not in self.entries and not self.defaults:
            return ()
        return tuple(other for other in others if self.allows(name, other))

    def link_pairs(self, links: Iterable[str]) -> tuple[frozenset[frozenset[str]], frozenset[frozenset[str]]]:
        """The pairs of links that it allows, and those that it has a row for and forbids."""
        pairs, named = list(map(frozenset, combinations(links, 2))), set(self.names)
        allowed = frozenset(pair for pair in pairs if self.allows(*pair))
        return allowed, frozenset(pair for pair in pairs if pair <= named) - allowed

    def without(self, name: str) -> "CollisionMatrix":
        """Without an object's entries. Its default stays."""
        if name not in self.names:
            return self
        entries = {one: {k: v for k, v in row.items() if k != name} for one, row in self.entries.items() if one != name}
        return replace(self, names=tuple(each for each in self.names if each != name), entries=entries)
