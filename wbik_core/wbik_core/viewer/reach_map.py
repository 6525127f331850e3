"""What the viewer asks of a reachability map: whether it is this robot's, and which voxels to show."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.transforms import displacement

COLOR_MAP = np.array([(70, 20, 110), (40, 120, 170), (60, 185, 120), (250, 225, 40)])
CUTS = {"none": (0, 0, 0), "x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}
SAME = 1e-3  # metres or radians
SAMPLES = 50


def check_map(reach: ReachabilityMap, robot: Robot) -> list[str]:
    """Notes on how the map's own model differs from the robot. Raises if the tips are over half a voxel apart."""
    own, joints, notes = reach.solver.robot, reach.solver.joint_names, []
    for kind, names, known in (
        ("link", (reach.root, reach.tip), robot.link_names),
        ("joint", joints, robot.joint_names),
    ):
        if foreign := [name for name in names if name not in known]:
            raise InputError(f"the map is for another robot: {robot.name!r} has no {kind} {foreign[0]!r}")
    ranges = [np.array(each.limits[:2])[:, [each.joint_index(name) for name in joints]] for each in (own, robot)]
    seed = {name: value for name, value in own.joint_positions(reach.seed).items() if name in robot.joint_names}
    distance = angle = 0.0
    lower, upper = np.clip(ranges[0], -np.pi, np.pi)
    for sample in np.random.default_rng(0).uniform(lower, upper, (SAMPLES, len(joints))):
        poses = []
        for each in (own, robot):
            q = each.configuration()
            for name, position in (seed | dict(zip(joints, sample, strict=True))).items():
                if name in each.joint_names:
                    q[each.joint_start + each.joint_index(name)] = position
            poses.append(each.frame_pose(q, reach.tip, reference=reach.root))
        apart = np.linalg.norm(displacement(*poses).reshape(2, 3), axis=1)
        distance, angle = max(distance, apart[0]), max(angle, apart[1])
    difference = f"its {reach.tip} is up to {1e3 * distance:.0f} mm and {np.degrees(angle):.1f}° from this robot's"
    if distance > reach.voxel / 2:
        raise InputError(f"the map is for another robot, {own.name!r}: {difference}")
    if max(distance, angle) > SAME:
        notes.append(f"the map was made with another model: {difference}")
    if other := np.array(joints)[~np.isclose(ranges[0], ranges[1], atol=SAME).all(axis=0)].tolist():
        notes.append(f"the map was made with other limits for {', '.join(other)}")
    return notes


def shown_voxels(centers: Array, values: Array, least: float, cut: str, at: float) -> tuple[Array, Array]:
    """The indices and colours of voxels with `least` of the top value or more, and not beyond `at` along `cut`."""
    shares = values / (values.max(initial=0.0) or 1.0)
    kept = np.flatnonzero((shares >= least) & ((centers @ CUTS[cut] <= at + 1e-6) | (cut == "none")))
    colors = [np.interp(shares[kept], np.linspace(0, 1, len(COLOR_MAP)), channel) for channel in COLOR_MAP.T]
    return kept, np.array(colors).T.astype(np.uint8)


def picked(points: Array, origin: Array, direction: Array, radius: float) -> int | None:
    """The first of the (n, 3) points that a ray passes within `radius` of; else the nearest within three times that."""
    along = (points - origin) @ direction
    off = np.where(along > 0, np.linalg.norm(points - origin - np.outer(along, direction), axis=1), np.inf)
    if (off < radius).any():
        return int(np.where(off < radius, along, np.inf).argmin())
    return int(off.argmin()) if (off < 3 * radius).any() else None
