"""Contacts between a robot's links and the scene, and their arrays in a motion file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError

MODES = ("stuck", "rolling", "pivoting")
SURFACES = ("ground", "terrain", "object")


@dataclass(frozen=True, eq=False)
class Contact:
    """A patch of a link that touches a surface of the scene over an interval of frames.

    Attributes:
        link: The link's name.
        start, stop: The first frame, and the one after the last.
        patch: (n, 3) points in the link's frame, in metres. In each frame, those at the surface carry the load.
        mode: "stuck" if the link is at rest on the surface; "rolling" if it turns about the points that touch, as a
            foot does over its toe; "pivoting" if it also turns about the surface's normal.
        surface: "ground" (the plane z = 0), "terrain" or "object".
        normal: (3,) the surface's outward unit normal: in the world, or for the object in the object's frame.
    """

    link: str
    start: int
    stop: int
    patch: Array
    mode: str = "stuck"
    surface: str = "ground"
    normal: tuple[float, float, float] = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        patch, normal = np.array(self.patch, float), np.array(self.normal, float)
        if self.mode not in MODES or self.surface not in SURFACES:
            raise InputError(f"a contact's mode is one of {', '.join(MODES)}, and its surface of {', '.join(SURFACES)}")
        if not 0 <= self.start < self.stop:
            raise InputError(f"the contact of {self.link} must have 0 <= start < stop, not {self.start}, {self.stop}")
        if patch.ndim != 2 or patch.shape[1] != 3 or not len(patch) or not np.isfinite(patch).all():
            raise InputError(f"the contact patch of {self.link} must be finite points (n, 3)")
        if normal.shape != (3,) or not abs(np.linalg.norm(normal) - 1) < 1e-3:
            raise InputError(f"the contact normal of {self.link} must be a unit vector")
        patch.flags.writeable = False
        object.__setattr__(self, "patch", patch)
        object.__setattr__(self, "normal", tuple(normal.tolist()))


def intervals(flags: Array) -> list[tuple[int, int]]:
    """The start and stop of each run of True in (frames,) flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def contact_flags(contacts: Sequence[Contact], links: Sequence[str], frames: int) -> Array:
    """(frames, links): whether each of these links has a contact."""
    flags = np.zeros((frames, len(links)), bool)
    for contact in contacts:
        if contact.link in links:
            flags[contact.start : contact.stop, links.index(contact.link)] = True
    return flags


def contacts_to_arrays(contacts: Sequence[Contact]) -> dict[str, Array]:
    """The NPZ arrays, with a row for each contact; `contact_points` holds all the patches, one after another."""
    if not contacts:
        return {}
    return {
        "contact_links": np.array([contact.link for contact in contacts]),
        "contact_frames": np.array([(contact.start, contact.stop) for contact in contacts]),
        "contact_modes": np.array([contact.mode for contact in contacts]),
        "contact_surfaces": np.array([contact.surface for contact in contacts]),
        "contact_normals": np.array([contact.normal for contact in contacts]),
        "contact_point_counts": np.array([len(contact.patch) for contact in contacts]),
        "contact_points": np.vstack([contact.patch for contact in contacts]),
    }


def contacts_from_arrays(arrays: Mapping[str, Array]) -> list[Contact]:
    """The inverse of `contacts_to_arrays`. Raises KeyError or ValueError if the arrays do not fit together."""
    if "contact_links" not in arrays:
        return []
    patches = np.split(arrays["contact_points"], np.cumsum(arrays["contact_point_counts"])[:-1])
    columns = [arrays[f"contact_{key}"].tolist() for key in ("links", "frames", "modes", "surfaces", "normals")]
    return [
        Contact(str(link), int(start), int(stop), patch, mode, surface, normal)
        for link, (start, stop), mode, surface, normal, patch in zip(*columns, patches, strict=True)
    ]
