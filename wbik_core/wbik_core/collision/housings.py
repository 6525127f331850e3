"""Give the housings of a hip or a shoulder their true range.

They slide past each other more closely than fitted capsules can follow. With two joints between them, the
poses in which their real surfaces touch can be mapped. Pairs of proxy spheres, one fixed in each link, are
then placed so that they overlap in those poses and in few others. They take the capsules' place for that pair.
"""

import hashlib
import json

import numpy as np

from wbik_core.arrays import Array
from wbik_core.cache import cache_folder
from wbik_core.collision.contact_map import ContactMap, Meshes, map_contact
from wbik_core.files import replacing
from wbik_core.model.geometry import solids_of
from wbik_core.model.robot import Robot

METHOD = 1  # names the cached fits
LEVER = 0.12  # metres from the joints, about, at which the spheres are tried
OVERLAP = 6e-4  # metres by which they overlap, at least, in a touching pose: more than a solver may cut into them
LOSSES = np.array([3.0, 100.0, 1e6])  # of losing a free pose with no, one or both joints at rest, against catching one
CANDIDATES, ROUNDS, ELITE = 600, 8, 20


def proxy_spheres(robot: Robot, links: tuple[str, str], q: Array, joints: list[int]) -> Array | None:
    """(n, 7): a centre in each link, and the least distance between the two. There are none if they never touch.

    None if the links' surfaces cannot be mapped: they touch at the rest q already, or one is no mesh, box or cylinder.
    """
    solids = [solids_of(robot, link, "collision", []) or solids_of(robot, link, "visual", []) for link in links]
    slides = robot.tree.bodies["slides"][np.isin(robot.tree.bodies["column"], np.add(joints, robot.tree.base))].any()
    if (
        slides
        or len(set(joints)) < 2
        or not all(own and not {"sphere", "capsule"} & {s.kind for s in own} for own in solids)
    ):
        return None
    swung = np.tile(q, (3, 1))
    swung[[1, 2], robot.joint_start + np.array(joints)] += 1.0
    poses = np.array([robot.frame_pose(each, links[1], reference=links[0]) for each in swung])
    shapes = [[(solid.digest(), solid.origin.tolist()) for solid in own] for own in solids]
    ranges = np.round([each[joints] - q[robot.joint_start :][joints] for each in robot.limits[:2]], 6).tolist()
    digest = hashlib.sha256(repr((METHOD, shapes, (poses.round(6) + 0.0).tolist(), ranges)).encode()).hexdigest()[:24]
    file = cache_folder() / "proxies" / f"{digest}.json"
    if not file.exists():
        contact = map_contact(robot, links, Meshes(*solids), q, joints)
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            temporary.write_text(json.dumps(contact and _cover(contact)))
    spheres = json.loads(file.read_text())
    return None if spheres is None else np.reshape(spheres, (-1, 7))


def _cover(contact: ContactMap) -> list[list[float]]:
    """Greedily: each pair of spheres catches the first touching pose that is left, and as many others as it can."""
    rng, spheres, left, free = np.random.default_rng(0), [], contact.touching, contact.free
    losses, rest = LOSSES[contact.at_rest], contact.free[np.argmax(contact.at_rest)]
    while len(left):
        centers = rng.normal(0, LEVER / np.sqrt(3), (CANDIDATES, 6)) + np.r_[rest[:3, 3], 0, 0, 0]
        for count in range(ROUNDS):
            caught, clear = _distances(centers, left) + OVERLAP, _distances(centers, free)
            least = np.maximum(caught[:, 0], clear.min(axis=1) - OVERLAP)
            nearly = 1 / (1 + np.maximum(caught - least[:, None], 0.0) / 0.002)  # so that the search has a slope
            scores = nearly.sum(axis=1) - (clear < least[:, None] + OVERLAP / 2) @ losses
            order = np.argsort(-scores)[:ELITE]
            best, distance, others = centers[order[0]], least[order[0]], order[0]
            centers = centers[np.resize(order, CANDIDATES)]
            centers[ELITE:] += rng.normal(0, 0.3 * LEVER * 0.6**count, (CANDIDATES - ELITE, 6))
        spheres.append([*best.tolist(), float(distance)])
        left = left[caught[others] > distance]
    return spheres


def _distances(centers: Array, poses: Array) -> Array:
    """(centers, poses): |a - (R b + t)|, expanded so that it is one product of matrices."""
    (a, b), rotations, shifts = np.split(centers, 2, axis=1), poses[:, :3, :3], poses[:, :3, 3]
    ours = np.column_stack([-2 * (a[:, :, None] * b[:, None]).reshape(-1, 9), -2 * a, 2 * b])
    theirs = np.column_stack([rotations.reshape(-1, 9), shifts, np.einsum("nij,ni->nj", rotations, shifts)])
    squared = ours @ theirs.T + np.sum(centers**2, axis=1)[:, None] + np.sum(shifts**2, axis=1)
    return np.asarray(np.sqrt(np.maximum(squared, 0.0)))
