"""Find a human's legs, arms and head from the shape of the skeleton, whatever its bones are called."""

from itertools import combinations, pairwise

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.parts import ARM, LEG, SIDES, cross, leftness, length, unit, words_of

FRAMES = 100  # how many are looked at
ALIKE = 0.25  # two limbs of a pair differ by less than this share
SHORTEST_ARM = 0.3  # in legs
KNEES = ("left_knee", "right_knee")
STRAIGHT, BENT = np.cos(np.radians([1.0, 5.0]))

# For bodies that come without parents: what each part is called, in order of preference.
NAMES = {
    "hip": ("upleg", "upperleg", "thigh", "hip"),
    "knee": ("knee", "lowerleg", "calf", "shin", "leg"),
    "ankle": ("ankle", "foot"),
    "foot": ("toebase", "toe", "toes", "bigtoe", "ball", "footindex", "foot"),
    "shoulder": ("upperarm", "arm", "shoulder"),
    "elbow": ("elbow", "forearm", "lowerarm"),
    "wrist": ("wrist", "hand"),
    "hand": ("handmiddle", "middle", "index", "hand"),
    "thumb": ("thumb", "handthumb"),
}


def find_human_parts(clip: Clip) -> dict[str, str]:
    """The body for each part that can be found."""
    found = _Skeleton(clip).parts()
    return {part: clip.names[index] for part, index in found.items()} or _by_name(clip.names)


class _Skeleton:
    def __init__(self, clip: Clip) -> None:
        self.names, self.parents = clip.names, clip.parents
        self.at = clip.positions[:: -(-len(clip.positions) // FRAMES)]
        self.bone = np.median(length(self.at - self.at[:, clip.parents]), axis=0) * (clip.parents >= 0)
        self.children: list[list[int]] = [[] for _ in range(len(clip.names) + 1)]  # the last holds the roots
        for index, parent in enumerate(clip.parents):
            self.children[parent].append(index)
        self.reach, self.total = self.bone.copy(), self.bone.copy()  # the longest path down, and all bones
        for index in self.under(-1)[:0:-1]:
            self.reach[index] += max(self.reach[self.children[index]], default=0.0)
            self.total[index] += self.total[self.children[index]].sum()

    def under(self, top: int) -> list[int]:
        """A body and all that it carries, parents first."""
        bodies = [top]
        for index in bodies:
            bodies += self.children[index]
        return bodies

    def chain(self, top: int) -> list[int]:
        """The longest path down from a body."""
        path = [top]
        while self.children[path[-1]]:
            path.append(max(self.children[path[-1]], key=self.reach.__getitem__))
        return path

    def span(self, a: int, b: int) -> float:
        return float(np.sort(length(self.at[:, a] - self.at[:, b]))[len(self.at) // 2])

    def parts(self) -> dict[str, int]:
        pairs = [pair for children in self.children if (pair := self.twins(children))]
        pairs.sort(key=lambda pair: -sum(self.size(limb) for limb in pair))
        if not pairs:
            return {}
        if len(pairs) == 1 or self.size(pairs[1][0]) < SHORTEST_ARM * self.size(pairs[0][0]):  # such as two fingers
            return self.upper_body(pairs[0])
        legs, arms = pairs[:2]
        trunk = self.at[:, [arms[0][0], arms[1][0]]].mean(axis=1) - self.at[:, [legs[0][0], legs[1][0]]].mean(axis=1)
        legs = legs if self.is_left(legs, trunk) else legs[::-1]
        across = [self.at[:, pair[0][0]] - self.at[:, pair[1][0]] for pair in (legs, arms)]
        arms = arms if np.sum(across[0] * across[1]) > 0 else arms[::-1]
        parts: dict[str, int | None] = {"head": self.head(legs, arms)}
        for side, leg, arm in zip(SIDES, legs, arms, strict=True):
            ends = {"foot": self.toe(leg), **self.hand(arm)}
            parts |= {f"{side}_{part}": body for part, body in (*zip(LEG + ARM, leg + arm, strict=True), *ends.items())}
        return {part: body for part, body in parts.items() if body is not None}

    def upper_body(self, arms: list[list[int]]) -> dict[str, int]:
        """The parts of a skeleton with one pair of limbs and a head. Names or the elbows tell the sides."""
        if (head := self.head([], arms)) is None or self.names[arms[0][1]] in map(_by_name(self.names).get, KNEES):
            return {}
        joints = self.at[:, arms]
        forward = cross(joints[:, 0, 0] - joints[:, 1, 0], self.at[:, head] - joints[:, :, 0].mean(axis=1))
        named = leftness(self.names[arms[0][1]]) - leftness(self.names[arms[1][1]])
        first_is_left = (named or np.sum(forward[:, None] * (joints[:, :, 2] - joints[:, :, 1]))) >= 0
        parts: dict[str, int | None] = {"head": head}
        for side, arm in zip(SIDES, arms if first_is_left else arms[::-1], strict=True):
            parts |= {f"{side}_{part}": body for part, body in (*zip(ARM, arm, strict=True), *self.hand(arm).items())}
        return {part: body for part, body in parts.items() if body is not None}

    def size(self, limb: list[int]) -> float:
        return min(self.span(*limb[:2]), self.span(*limb[1:]))

    def twins(self, children: list[int]) -> list[list[int]]:
        """The joints of the two limbs, among those that start at these bodies, that are most alike."""

        def unlikeness(pair: tuple[int, int]) -> float:
            sizes = np.array([self.reach[list(pair)], self.total[list(pair)]])
            return float(np.mean(np.abs(sizes[:, 0] - sizes[:, 1]) / sizes.max(axis=1)))

        longest = sorted(children, key=lambda child: -self.reach[child])[:8] if len(children) > 1 else []
        longest = [child for child in longest if self.reach[child] > 0.1 * self.reach[self.parents >= 0].max(initial=0)]
        limbs = {child: joints for child in longest if (joints := self.joints(child))}
        alike = [pair for pair in combinations(limbs, 2) if unlikeness(pair) < ALIKE]
        best = min(alike, key=lambda pair: (unlikeness(pair) + 0.01) / self.size(limbs[pair[0]]), default=())
        return [limbs[child] for child in best]

    def joints(self, top: int) -> list[int]:
        """The ends of the two longest bones in a row. Joints that only twist, and so never bend, are passed over."""
        chain = [body for body in self.chain(top) if self.bone[body] > 1e-3 * self.reach[top]]
        chain = [body for body in chain if not {"twist", "roll"} & set(words_of(self.names[body]))]
        if len(chain) < 3:
            return []
        bones = unit(np.diff(self.at[:, chain], axis=1))
        bends = np.einsum("tbi,tbi->tb", bones[:, :-1], bones[:, 1:]).min(axis=0)
        spans = np.array([self.span(a, b) for a, b in pairwise(chain)])
        way = np.cumsum(spans)[:-1] / max(spans.sum(), 1e-300)
        if (bends[(way > 0.3) & (way < 0.65)] < BENT).any():
            kept = np.r_[True, (bends < STRAIGHT) | (way > 0.75), True]
            chain = np.array(chain)[kept].tolist()
            spans = np.array([self.span(a, b) for a, b in pairwise(chain)])
        beyond = (spans.sum() - np.cumsum(spans)[1:]) / (spans[:-1] + spans[1:] + 1e-300)  # a hand or foot is short
        first = int(np.argmax(spans[:-1] * spans[1:] / np.sqrt(1 + beyond)))
        return chain[first : first + 3] if spans[first : first + 2].min() > 0 else []

    def is_left(self, legs: list[list[int]], trunk: Array) -> bool:
        """Whether the first leg is the left one: toes and bent knees point forwards. Names settle a tie."""
        across, evidence = unit(self.at[:, legs[0][0]] - self.at[:, legs[1][0]]), 0.0
        for leg in legs:
            hip, knee, ankle = self.at[:, leg].swapaxes(0, 1)
            evidence += np.sum(cross(unit(knee - hip), unit(ankle - knee)) * across, axis=1).mean()
            if (toe := self.toe(leg)) is not None:
                evidence += np.sum(cross(unit(knee - ankle), unit(self.at[:, toe] - ankle)) * across, axis=1).mean()
        named = leftness(self.names[legs[0][1]]) - leftness(self.names[legs[1][1]])
        return bool(evidence + 0.05 * named >= 0)

    def toe(self, leg: list[int]) -> int | None:
        return next((body for body in self.chain(leg[2]) if self.span(body, leg[2]) > 0.2 * self.size(leg)), None)

    def hand(self, arm: list[int]) -> dict[str, int | None]:
        """A knuckle in the middle of the hand, and the base of the thumb: the finger that points most aside."""
        wrist, near = arm[2], 0.12 * self.size(arm)
        far = {body for body in self.under(wrist) if self.span(body, wrist) > near}
        knuckles = sorted(body for body in far if self.parents[body] not in far)
        if len(knuckles) < 2:
            return {"hand": next(iter(knuckles), None)}
        forearm = unit(self.at[:, wrist] - self.at[:, arm[1]])
        ways = unit(self.at[:, knuckles] - self.at[:, wrist, None])
        agreement = np.einsum("tai,tbi->a", ways, ways) + 0.1 * np.einsum("tai,ti->a", ways, forearm)
        named = [body for body in knuckles if "thumb" in self.names[body].lower()]
        thumb = named[0] if named else knuckles[np.argmin(agreement)]
        fingers = [index for index, body in enumerate(knuckles) if body != thumb]
        middle = np.einsum("tai,tbi->a", ways[:, fingers], ways[:, fingers])
        return {"hand": knuckles[fingers[np.argmax(middle)]], "thumb": thumb}

    def head(self, legs: list[list[int]], arms: list[list[int]]) -> int | None:
        """On the longest branch beside the arms, the last joint before the head's end or its eyes and jaw."""
        limbs = {limb[0] for limb in legs + arms}
        chest = arms[0][0]
        while chest >= 0 and arms[1][0] not in self.under(chest):
            chest = self.parents[chest]
        necks = [child for child in self.children[chest] if not limbs & set(self.under(child))]
        if not necks:
            return None
        body = max(necks, key=self.reach.__getitem__)
        while len(self.children[body]) == 1:
            child = self.children[body][0]
            if not self.children[child] and "head" in words_of(self.names[body]):
                break
            body = child
        return body


def _by_name(names: list[str]) -> dict[str, str]:
    found = dict([("head", name) for name in names if words_of(name)[-1:] == ["head"]][:1])
    for side, sign in zip(SIDES, (1, -1), strict=True):
        own = [name for name in names if leftness(name) == sign]
        plain = {name: "".join(word for word in words_of(name) if not leftness(word)) for name in own}
        for part, spellings in NAMES.items():
            free = [name for name in own if name not in found.values()]
            if matches := [name for spelling in spellings for name in free if plain[name] == spelling]:
                found[f"{side}_{part}"] = matches[0]
    return found
