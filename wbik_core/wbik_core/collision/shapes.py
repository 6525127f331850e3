"""A robot's collision shapes: fitted to its geometry, cached, saved and loaded."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import yaml

from wbik_core.arrays import Array
from wbik_core.attributes import guarded
from wbik_core.cache import cache_folder
from wbik_core.collision.fitting import METHOD, Fit, fit_capsules
from wbik_core.collision.read_only import read_only
from wbik_core.errors import ConfigError, InputError, suggestion
from wbik_core.files import PathLike, read_yaml, replacing
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_array, as_vector

FORMAT_VERSION = 1
MAX_SHAPES = 2000


@dataclass
class CollisionShapes:
    """The capsules that stand for a robot's links.

    A collision constraint takes a copy when it is first bound. To change that one, edit `SelfCollision.shapes`.

    Attributes:
        capsules: For each link, (n, 7): two ends and a radius, in the link's frame. A sphere's ends coincide.
        errors: For each fitted link, how far its shapes reach beyond the convex hulls of its solids.
        warnings: Links whose visual geometry was used, or whose meshes are missing.
    """

    capsules: dict[str, Array]
    errors: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __reduce__(self) -> Any:
        capsules = {link: np.array(each) for link, each in self.capsules.items()}
        return CollisionShapes, (capsules, dict(self.errors), list(self.warnings))

    def checked(self) -> "CollisionShapes":
        """A copy without the links that have no capsules. Raises if a capsule is malformed."""
        capsules = {link: as_array(each, f"the capsules of {link!r}") for link, each in self.capsules.items()}
        capsules = {link: each for link, each in capsules.items() if each.size}
        for link, each in capsules.items():
            if not (each.shape[1:] == (7,) and np.isfinite(each).all() and (each[:, 6] >= 0).all()):
                raise InputError(f"the capsules of {link!r} must be rows of 7 finite numbers, with no negative radius")
        errors = {link: error for link, error in self.errors.items() if link in capsules}
        return CollisionShapes(capsules, errors, list(self.warnings))

    @classmethod
    def fit(cls, robot: Robot, *, tolerance: float = 0.01, max_shapes: int = 16) -> "CollisionShapes":
        """Enclose each solid in up to `max_shapes` capsules, as few as stick out by at most `tolerance`.

        Shapes cost time at every step, so from six on twice the tolerance will do.
        """
        if not (1e-4 <= tolerance <= 1 and max_shapes in range(1, 65)):
            raise InputError("tolerance must be from 0.0001 to 1 m, and max_shapes from 1 to 64")
        shapes = cls({})
        for link in robot.link_names:
            solids = solids_of(robot, link, "collision", shapes.warnings)
            has_none = not robot.description.links[link].collisions
            if has_none and (solids := solids_of(robot, link, "visual", shapes.warnings)):
                shapes.warnings.append(f"link {link!r} has no collision geometry, so its visual geometry is used")
            if fits := [_placed(_fit_solid(solid, tolerance, max_shapes), solid.origin) for solid in solids]:
                shapes.capsules[link] = np.vstack([fit.capsules for fit in fits])
                shapes.errors[link] = max(fit.error for fit in fits)
        return shapes

    @classmethod
    def load(cls, path: PathLike) -> "CollisionShapes":
        """Read a file that `save` wrote, and that may have been edited."""
        content = read_yaml(resolve(path))
        if str(content.get("format_version")) != str(FORMAT_VERSION) or not isinstance(content.get("links"), dict):
            raise ConfigError(f"{path} must have format_version: {FORMAT_VERSION} and a mapping of links")
        capsules, count = {}, 0
        for link, entries in content["links"].items():
            if not isinstance(entries := entries or [], list) or (count := count + len(entries)) > MAX_SHAPES:
                raise ConfigError(f"{path}: each link must have a list of shapes, {MAX_SHAPES} in all at most")
            if entries:
                capsules[str(link)] = np.array([_read_shape(entry, f"{path}, link {link!r}") for entry in entries])
        return cls(capsules)

    def save(self, path: PathLike) -> None:
        lines = [
            "# Shapes in each link's frame, in metres. Edit them freely.",
            f"format_version: {FORMAT_VERSION}",
            "links:",
        ]
        for link, capsules in self.capsules.items():
            note = f"  # up to {1e3 * self.errors[link]:.1f} mm beyond the geometry" if link in self.errors else ""
            lines.append(f"  {json.dumps(link)}:{note}")
            for *ends, radius in capsules.round(7).tolist():
                place = {"center": ends[:3]} if ends[:3] == ends[3:] else {"from": ends[:3], "to": ends[3:]}
                entry = yaml.safe_dump({**place, "radius": radius}, default_flow_style=True, sort_keys=False, width=200)
                lines.append(f"    - {entry.strip()}")
        with replacing(path) as file:
            file.write_text("\n".join(lines) + "\n")


class LiveShapes(CollisionShapes):
    """The shapes of a collision constraint. Editing the dict `capsules` assigns them; the arrays are read-only."""

    _owner: Any

    def __init__(self, shapes: CollisionShapes, owner: Any) -> None:
        capsules = guarded({link: read_only(each) for link, each in shapes.capsules.items()}, self, "capsules")
        vars(self).update(read_only(vars(shapes)), capsules=capsules, _owner=owner)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "capsules":
            raise AttributeError(f"of a collision constraint's shapes only the capsules can be assigned, not {name}")
        fitted = {link: e for link, e in self.errors.items() if np.array_equal(value.get(link), self.capsules[link])}
        self._owner.shapes = CollisionShapes(dict(value), fitted, self.warnings)
        vars(self).update(vars(self._owner.shapes))


def _read_shape(entry: Any, where: str) -> list[float]:
    keys = ("center", "radius") if isinstance(entry, dict) and "center" in entry else ("from", "to", "radius")
    if not isinstance(entry, dict) or set(entry) != set(keys):
        odd = sorted(map(str, set(entry) - set(keys))) if isinstance(entry, dict) else []
        hint = suggestion(odd[0], ("center", *keys)) if odd else ""
        raise ConfigError(f"{where}: a shape is {{center, radius}} or {{from, to, radius}}{hint}")
    first, second = (as_vector(entry[key], 3, f"{where}: {key}") for key in (keys[0], keys[-2]))
    if (radius := as_vector([entry["radius"]], 1, f"{where}: radius")[0]) < 0:
        raise ConfigError(f"{where}: a radius is negative")
    return [*first, *second, radius]


def _fit_solid(solid: Solid, tolerance: float, most: int) -> Fit:
    if solid.kind in ("sphere", "capsule"):
        half = sum(solid.size[1:]) / 2
        return Fit(np.array([[0, 0, -half, 0, 0, half, solid.size[0]]]), 0.0)
    file = cache_folder() / "shapes" / f"{solid.digest()}-{METHOD}-{tolerance:g}-{most}.json"
    if not file.exists():
        fit = fit_capsules(solid.triangles(), tolerance, most)
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            temporary.write_text(json.dumps([fit.capsules.tolist(), fit.error]))
    capsules, error = json.loads(file.read_text())
    return Fit(np.array(capsules), error)


def _placed(fit: Fit, origin: Array) -> Fit:
    return Fit(moved_capsules(fit.capsules, origin), fit.error)


def moved_capsules(capsules: Array, pose: Array) -> Array:
    """(n, 7) capsules, transformed by a 4x4 pose."""
    ends = capsules[:, :6].reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]
    return np.column_stack([ends.reshape(-1, 6), capsules[:, 6]])
