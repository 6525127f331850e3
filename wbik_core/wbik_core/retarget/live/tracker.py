"""Track a human's targets frame by frame, with the prioritized solver.

The levels are: limits, self-collision and the ground; the feet in stance; the clearance of swinging feet; the
directions of the body's parts. Priorities hold to first order only, so each frame ends with correction steps for
the first three levels alone, until they are checked to hold.
"""

import math
from functools import partial

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.discrete_collision import DiscreteCollision
from wbik_core.retarget.live.foot import FootTracker
from wbik_core.retarget.live.targets import ScaledTargets
from wbik_core.retarget.live.tasks import FAR, DirectionTracking, OrientationTracking, PositionTracking
from wbik_core.retarget.robot.humanoid import HumanoidModel, LinkFrame
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import inverse

BODY = 2  # the priority of the body's parts
# Weights against a segment's direction: of a squared metre for the centre, and else of a squared radian.
# END is that of a hand or the head.
CENTER, PELVIS, CHEST, END, POSTURE = 2.0, 0.4, 1.0, 0.2, 0.003
LONGEST_TURN = 0.3  # radians that a task asks of one step: one that cannot be met must not damp all the others
# A frame starts from the last step, extrapolated, so the solver's damping smooths the motion and does not delay it.
DECAY_TIME = 0.08  # seconds in which that velocity decays
STEP_RATE, SHORT = 120.0, 0.05  # a frame takes up to this many steps a second, until one is this short
SETTLING, SETTLED = 30, 0.01  # the same for the first frame, in frames
STRICT_CORRECTIONS, MOST_CORRECTIONS = 4, 30  # steps before the feet's targets are relaxed, and in all


class FrameTracker:
    """Solves one frame after another, each from the last.

    Attributes:
        q: The configuration of the last frame.
    """

    def __init__(self, humanoid: HumanoidModel, fps: float, *, hands: list[str], head: bool) -> None:
        """`hands` says what each follows: "pose", "direction", or "" for nothing."""
        self.humanoid, self.q, robot = humanoid, humanoid.rest.copy(), humanoid.robot
        self.feet = [FootTracker(humanoid, side, 1 / fps) for side in range(2)]

        def task(kind: type[SpatialTask], tool: LinkFrame | None, weight: float = 1.0) -> Task:
            assert tool
            return kind(
                tool[0], offset=tool[1], priority=BODY, weight=weight, gain=math.inf, max_angular_speed=LONGEST_TURN
            )

        self._tasks = [
            task(PositionTracking, humanoid.pelvis, CENTER),
            task(OrientationTracking, humanoid.pelvis, PELVIS),
        ]
        self._tasks += [task(OrientationTracking, humanoid.chest, CHEST)]
        self._tasks += [
            task(DirectionTracking, segment) for limb in humanoid.limbs.values() for segment in limb.segments
        ]
        self._hands = [(side, how) for side, how in enumerate(hands) if how]
        for side, how in self._hands:
            self._tasks.append(
                task(OrientationTracking if how == "pose" else DirectionTracking, humanoid.hands[side], END)
            )
        self._head = head
        self._tasks += [task(OrientationTracking, humanoid.head, END)] if head else []
        posture = PostureTask(priority=BODY, weight=POSTURE, gain=math.inf, target=humanoid.rest)

        self._constraints = (
            [DiscreteCollision(humanoid.robot, humanoid.collision_scene)] if humanoid.collision_scene else []
        )
        solver = partial(
            Solver,
            robot,
            constraints=self._constraints,
            dt=1.0,
            locked=humanoid.unused,
            rest=self.q,
            unwind=False,
            trunk_stiffness=0.0,
        )
        contact_tasks = [task for foot in self.feet for task in foot.contact_tasks]
        body = [*(foot.swing for foot in self.feet), *self._tasks, posture]
        for each in body:  # so that a step's status depends on the contact tasks alone
            each.tolerance = each.angular_tolerance = math.inf
        self._solver = solver(contact_tasks + body, corrections=0)
        self._corrector = solver(contact_tasks)
        # The solvers' steps are iterations, not times: a window around the last frame holds the speed limits.
        self._reach, self._steps = (1 - 1e-9) * robot.limits.velocity / fps, max(2, round(STEP_RATE / fps))
        self._last_step, self._momentum = np.zeros_like(self.q), math.exp(-1 / (fps * DECAY_TIME))

    def start(self, targets: ScaledTargets, stands: Array) -> Array:
        """Jump to the first frame of the targets: search each limb's whole range, then let the solver settle."""
        humanoid, robot = self.humanoid, self.humanoid.robot
        bases = np.array([targets.pelvis[0]] * 2 + [targets.chest[0]] * 2)
        self.q = humanoid.nearest_posture(targets.directions[0] @ bases)
        self.q[7:] = np.clip(self.q[7:], *humanoid.window)
        pelvis = np.eye(4)
        pelvis[:3, :3], pelvis[:3, 3] = targets.pelvis[0], targets.center[0] + (0, 0, 0.05 * humanoid.leg_length)
        robot.set_base_pose(self.q, pelvis @ inverse(humanoid.poses(self.q[None], [humanoid.pelvis])[0, 0]))
        for foot in self.feet:
            foot.release()
        self._solver.reset()
        self._last_step[:] = 0.0
        still = ScaledTargets(*(array[:1] for array in targets))
        for down in (np.zeros(2, bool), stands):
            for _ in range(SETTLING * self._steps):
                landed = self.follow(still, down[None])[1]
                moved, self._last_step[:] = np.abs(self._last_step).max(), 0.0
                if moved < SETTLED and (landed == down).all():
                    break
        return self.q

    def follow(self, targets: ScaledTargets, stands: Array) -> tuple[Array, Array]:
        """The configurations (frames, nq), and which feet are on the ground in them, for `stands` (frames, 2)."""
        columns = [targets.center, targets.pelvis, targets.chest]
        columns += list((FAR * targets.directions).reshape(-1, 8, 3).swapaxes(0, 1))
        columns += [
            targets.hands[:, side] if how == "pose" else FAR * targets.hands[:, side, :, 0] for side, how in self._hands
        ]
        columns += [targets.head] * self._head
        feet = zip(
            stands.tolist(), targets.ankles.tolist(), targets.feet.tolist(), targets.heights.tolist(), strict=True
        )
        path, contacts = [], []
        for goals, states in zip(zip(*columns, strict=True), feet, strict=True):
            for foot, *state in zip(self.feet, *states, strict=True):
                foot.update(self.q, *state)
            for task, target in zip(self._tasks, goals, strict=True):
                task.target = target
            self._advance()
            path.append(self.q)
            contacts.append([foot.stands for foot in self.feet])
        return np.array(path), np.array(contacts)

    def _advance(self) -> None:
        joints, (low, high) = self.q[7:], self.humanoid.window
        lower, upper = np.maximum(joints - self._reach, low), np.minimum(joints + self._reach, high)
        self._solver.set_window(lower, upper)
        self._corrector.set_window(lower, upper)
        q = self.q + self._momentum * self._last_step
        q[3:7] /= math.sqrt(q[3:7] @ q[3:7])
        q[7:] = np.minimum(np.maximum(q[7:], lower), upper)
        for _ in range(self._steps):
            self._is_clear(q)
            step = self._solver.step(q)
            before, q = q, step.q
            if np.abs(q - before).max() < SHORT:
                break
        for attempt in range(MOST_CORRECTIONS):
            if self._is_clear(q) and step.status is Status.CONVERGED and (attempt or all(self.humanoid.rolls)):
                break
            for foot in self.feet:
                foot.follow_roll(q)
                if attempt >= STRICT_CORRECTIONS:
                    foot.relax(q)
            step = self._corrector.step(q)
            q = step.q
        self.q, self._last_step = q, q - self.q

    def _is_clear(self, q: Array) -> bool:
        return not self._constraints or self._constraints[0].measure(q)
