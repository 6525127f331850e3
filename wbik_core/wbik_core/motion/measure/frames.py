"""Measure every figure of a motion, frame by frame."""

from functools import lru_cache
from typing import TypeVar

import numpy as np
import pinocchio as pin
from scipy.ndimage import minimum_filter1d
from scipy.optimize import nnls

from wbik_core.arrays import Array
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.model.robot import Robot
from wbik_core.motion.contacts import SURFACES, Contact, intervals
from wbik_core.motion.derivatives import accelerations, pose_matrices, velocities
from wbik_core.motion.measure.clearance import SelfDistance, SolidPairs
from wbik_core.motion.measure.dynamics import Dynamics
from wbik_core.motion.measure.solids import RobotSolids, inverted
from wbik_core.motion.measure.surfaces import TOUCHING, GroundPlane, MeshSurface, Touch
from wbik_core.motion.measure.zmp import mean_zmp_margins, outline, zmp_at, zmp_margin
from wbik_core.motion.motion import Motion
from wbik_core.motion.report import FIGURES, MotionReport

GROUND, TERRAIN, OBJECT = map(SURFACES.index, ("ground", "terrain", "object"))
AIRBORNE = 0.5  # weights: a motion that needs a smaller force is taken to be in flight

Key = TypeVar("Key")
Touches = dict[tuple[int, int], Touch]  # by kind of surface and Pinocchio joint
Placed = tuple[Touches, dict[int, Array]]  # and the joints' poses in each kind of surface


def measure(motion: Motion, robot: Robot) -> MotionReport:
    """The report of a motion whose joints are the robot's, in its order."""
    return _Measurement(motion, robot).report()


@lru_cache(maxsize=4)
def _geometry(robot: Robot) -> tuple[Robot, RobotSolids, SolidPairs]:
    floating = robot.replace(base="floating")
    dynamics = Dynamics(floating, mounted=True)
    solids = RobotSolids(floating, dynamics.map.model)
    rest = floating.configuration()
    middle = np.r_[rest[:7], np.clip(floating.limits[:2], -np.pi, np.pi).mean(axis=0)]
    return floating, solids, SolidPairs(floating, solids, *(solids.poses(dynamics.place(q)) for q in (rest, middle)))


class _Measurement:
    def __init__(self, motion: Motion, robot: Robot) -> None:
        self.motion, self.mounted, count = motion, robot.base != "floating", len(motion.q)
        self.robot, self.solids, pairs = _geometry(robot)
        self.dynamics, self.clearance = Dynamics(self.robot, self.mounted), SelfDistance(pairs)
        self.figures = {name: np.zeros(count) for name in FIGURES}
        self.causes = {name: np.full(count, "", object) for name in FIGURES}
        self.surfaces: dict[int, GroundPlane | MeshSurface] = {}
        if self.solids.solids:
            meshes = {TERRAIN: motion.terrain, OBJECT: motion.object_mesh}
            self.surfaces |= {} if self.mounted else {GROUND: GroundPlane(self.solids)}
            self.surfaces |= {k: MeshSurface(self.solids, mesh, k == TERRAIN) for k, mesh in meshes.items() if mesh}
        self.to_object = np.zeros(0) if motion.object_poses is None else inverted(pose_matrices(motion.object_poses))
        self.nearest: dict[int, str] = {}  # of each joint's links, the one that is nearest the scene in this frame
        self.stored: list[list[tuple[int, Contact]]] = [[] for _ in range(count)]
        model, self.unknown = self.dynamics.map.model, set[str]()
        for contact in motion.contacts or _foot_contacts(motion, self.robot):
            if contact.link not in robot.description.links:  # as with another model of the same robot
                self.unknown.add(contact.link)
                continue
            body = model.frames[model.getFrameId(contact.link, pin.FrameType.BODY)].parentJoint
            for frame in range(contact.start, contact.stop):
                self.stored[frame].append((body, contact))

    def report(self) -> MotionReport:
        motion, names, count = self.motion, self.robot.joint_names, len(self.motion.q)
        velocity, acceleration = velocities(motion.q, motion.fps), accelerations(motion.q, motion.fps)
        forces, torques, lowest = np.zeros((count, 3)), np.zeros((count, len(names))), np.zeros(count)
        moments, outlines = np.zeros((count, 3)), [np.zeros((0, 3))] * count
        before: Placed | None = None
        zmp, standing, gripping = np.full((count, 3), np.nan), [], []
        for frame, q in enumerate(motion.q):
            bodies = self.dynamics.place(q)
            local = {kind: self.to_object[frame] @ bodies if kind == OBJECT else bodies for kind in self.surfaces}
            lowest[frame], touches = self._scene(frame, local)
            if before:
                self._slip(frame, before, (touches, local))
            before = touches, local
            self._set("clearance", frame, *self.clearance.least(self.solids.poses(bodies)))
            supports = _merged([(body, touch) for (kind, body), touch in touches.items() if kind != OBJECT])
            loads = self.dynamics.loads(velocity[frame], acceleration[frame], supports)
            forces[frame], moments[frame], torques[frame] = loads
            standing.append({self._link(body): outline(touch.points) for body, touch in supports.items()})
            gripping.append(self._grips(frame, touches))
            if supports and not self.mounted:
                points = np.vstack([touch.points for touch in supports.values()])
                margin, outlines[frame] = zmp_margin(loads.force, loads.moment, points), outline(points)
                zmp[frame] = zmp_at(loads.force, loads.moment, points[:, 2].min())
                self._set("zmp_margin", frame, margin, "on " + ", ".join(self.nearest[body] for body in supports))
        self.figures["mean_zmp_margin"] = mean_zmp_margins(forces, moments, outlines, motion.fps)
        self.causes["mean_zmp_margin"] = self.causes["zmp_margin"]

        self._joints(acceleration, torques)
        self.figures["base_acceleration"] = np.linalg.norm(acceleration[:, :3], axis=1)
        self.figures["ground_force"] = forces[:, 2]
        if GROUND in self.surfaces:
            # A frame's acceleration comes from the frames beside it, so a contact in either explains its force.
            supported = np.linalg.norm(forces, axis=1) > AIRBORNE
            self.figures["hovering"] = np.maximum(minimum_filter1d(lowest, 3, mode="nearest"), 0.0) * supported
        report = MotionReport(motion.fps, self.figures, self.causes, torques, forces, self.mounted, self._notes())
        report.supports, report.grips, report.zmp = standing, gripping, zmp
        return report

    def _link(self, body: int) -> str:
        """The first of a Pinocchio joint's links that has geometry."""
        return self.solids.solids[int(np.argmax(self.solids.bodies == body))].link

    def _grips(self, frame: int, touches: Touches) -> dict[str, Array]:
        """A few points in the world of each link that touches the object."""
        few = {body: t.points[:: len(t.points) // 8 + 1] for (kind, body), t in touches.items() if kind == OBJECT}
        return {
            self._link(body): (points - self.to_object[frame, :3, 3]) @ self.to_object[frame, :3, :3]
            for body, points in few.items()
        }

    def _joints(self, acceleration: Array, torques: Array) -> None:
        """Set the figures that are those of the worst joint."""
        motion, names = self.motion, self.robot.joint_names
        limits, joints = self.robot.limits, motion.q[:, 7:]
        steps = np.abs(np.diff(joints, axis=0, prepend=joints[:1])) * motion.fps
        for name, values in {
            "joint_excess": np.maximum(np.maximum(limits.lower - joints, joints - limits.upper), 0.0),
            "speed_share": steps / limits.velocity,
            "acceleration": np.abs(acceleration[:, 6:]),
            "acceleration_share": np.abs(acceleration[:, 6:]) / limits.acceleration,
            "torque_share": np.abs(torques) / self.dynamics.efforts,
        }.items():
            if names:
                self.figures[name], culprits = values.max(axis=1), np.array(names, object)[values.argmax(axis=1)]
                self.causes[name] = np.where(self.figures[name] > 0, culprits, "")

    def _scene(self, frame: int, local: dict[int, Array]) -> tuple[float, Touches]:
        """Set the penetrations and gaps. Return the least distance from ground and terrain, and the touches."""
        gaps, found = np.full((len(SURFACES), len(self.solids.solids)), np.inf), []
        for kind, surface in self.surfaces.items():
            gaps[kind], touches = surface.near(self.solids.poses(local[kind]))
            found += [((kind, int(self.solids.bodies[index])), touch) for index, touch in touches.items()]
            deepest = self.solids.solids[np.argmin(gaps[kind])].link
            name = "object_penetration" if kind == OBJECT else "penetration"
            self._raise(name, frame, -gaps[kind].min(), f"{deepest} in the {SURFACES[kind]}")
        for index in np.argsort(-gaps.min(axis=0, initial=np.inf)):
            self.nearest[self.solids.solids[index].body] = self.solids.solids[index].link
        for body, contact in self.stored[frame]:
            carried = contact.surface == "object"
            name, kinds = ("object_gap", [OBJECT]) if carried else ("contact_gap", [GROUND, TERRAIN])
            if np.isfinite(gap := gaps[kinds][:, self.solids.bodies == body].min(initial=np.inf)):
                self._raise(name, frame, gap, f"{contact.link} off the {contact.surface}")
        return float(gaps[[GROUND, TERRAIN]].min(initial=np.inf)), _merged(found)

    def _slip(self, frame: int, before: Placed, after: Placed) -> None:
        """Follow the points that touched in the last frame, of each link that still touches in this one."""
        for kind, body in sorted(before[0].keys() & after[0].keys()):
            touch, change = before[0][kind, body], after[1][kind][body] @ inverted(before[1][kind][body])
            moved = touch.points @ change[:3, :3].T + change[:3, 3] - touch.points
            rise = np.sum(moved * touch.normals, axis=1)
            modes = [
                [c.mode for own, c in self.stored[each] if own == body and (c.surface == "object") == (kind == OBJECT)]
                for each in (frame - 1, frame)
            ]
            # A stored contact holds even if it is a little off its surface, which is the nearer of ground and terrain.
            kinds = [OBJECT] if kind == OBJECT else [GROUND, TERRAIN]
            gap = min(before[0][each, body].heights.min() for each in kinds if (each, body) in before[0])
            held, pivots = all(modes), "pivoting" in modes[0] + modes[1]
            band = TOUCHING + held * max(gap, 0.0)
            slides = (moved - rise[:, None] * touch.normals)[(touch.heights < band) & (touch.heights + rise < band)]
            if len(slides) and after[0][kind, body].heights.min() < band:
                slip = np.linalg.norm(slides, axis=1).max() if held and not pivots else _least(slides)
                self._raise("slip", frame, slip, f"{self.nearest[body]} on the {SURFACES[kind]}")

    def _set(self, name: str, frame: int, value: float, cause: str) -> None:
        self.figures[name][frame], self.causes[name][frame] = value, cause

    def _raise(self, name: str, frame: int, value: float, cause: str) -> None:
        if value > self.figures[name][frame]:
            self._set(name, frame, value, cause)

    def _notes(self) -> list[str]:
        bare, unknown = ", ".join(self.solids.bare), ", ".join(sorted(self.unknown))
        notes = {
            f"these links are not checked, since their meshes are missing: {bare}": bare,
            f"the stored contacts of these links are not checked, since the robot lacks them: {unknown}": unknown,
            "the robot has no geometry, so no contact is checked": not self.solids.solids,
            "the robot has no mass, so no force is checked": not self.robot.mass,
            "the base is taken to be held, so the ground and the balance are not checked": self.mounted,
            "the object is taken to have no mass": OBJECT in self.surfaces,
        }
        return [note for note, applies in notes.items() if applies]


def _merged(touches: list[tuple[Key, Touch]]) -> dict[Key, Touch]:
    """One touch for each key, from pairs of a key and a touch."""
    groups: dict[Key, list[Touch]] = {}
    for key, touch in touches:
        groups.setdefault(key, []).append(touch)
    return {key: Touch(*map(np.concatenate, zip(*group, strict=True))) for key, group in groups.items()}


def _least(slides: Array) -> float:
    """How far the stillest point between those that slide by (n, 3) moves: the least norm in their convex hull."""
    scale = np.abs(slides).max() or 1.0
    shares = nnls(np.vstack([slides.T / scale, np.ones(len(slides))]), np.eye(4)[3], maxiter=100 * len(slides))[0]
    return float(np.linalg.norm(shares @ slides) / shares.sum())


def _foot_contacts(motion: Motion, robot: Robot) -> list[Contact]:
    """The contacts of a file that says only whether the left and the right foot stand."""
    feet = [] if motion.foot_contacts is None else [limb.tip for limb in find_feet(robot, find_limbs(robot))]
    if motion.foot_contacts is None or len(feet) != 2:
        return []
    feet.sort(key=lambda foot: -robot.frame_pose(robot.configuration(), foot)[1, 3])
    return [
        Contact(foot, start, stop, np.zeros((1, 3)), "rolling")
        for foot, flags in zip(feet, motion.foot_contacts.T.astype(bool), strict=True)
        for start, stop in intervals(flags)
    ]
