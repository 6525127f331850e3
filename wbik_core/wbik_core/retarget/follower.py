"""Make the robot follow a figure with the prioritized solver.

From the top: limits, self-collision and the ground; the feet in stance; the planes under swinging
feet; the body's shape; the hands, the head and a resting posture.
"""

import math

import numpy as np

from wbik_core.kernels.jit import Array
from wbik_core.poses import inverse
from wbik_core.retarget.aims import FAR, Move, Point, Turn
from wbik_core.retarget.figure import Figure
from wbik_core.retarget.foot import Foot
from wbik_core.retarget.humanoid import Humanoid
from wbik_core.solver.solver import Solver
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task

STEP_RATE = 60.0  # the solver takes at least this many steps a second
BODY, DETAIL = 2, 3  # priorities
# Weights against a segment's direction: of a squared metre for the centre, and else of a squared radian.
CENTER, PELVIS, CHEST, POSTURE = 2.0, 0.4, 1.0, 0.02
SETTLED, MOST_SETTLING = 2e-3, 300


def steps_per_frame(fps: float) -> int:
    return math.ceil(STEP_RATE / fps - 0.01)


class Follower:
    """Attributes:
    q: The configuration after the last step.
    """

    def __init__(self, humanoid: Humanoid, fps: float, *, hands: list[str], head: bool) -> None:
        """`hands` says what each follows: "pose", "direction", or "" for nothing."""
        self.humanoid, self.steps = humanoid, steps_per_frame(fps)
        dt, self.q = 1 / (fps * self.steps), humanoid.rest.copy()
        self.feet = [Foot(humanoid, side, dt) for side in range(2)]

        def task(kind: type, tool: tuple[str, Array], priority: int, weight: float = 1.0) -> Task:
            return kind(tool[0], offset=tool[1], priority=priority, weight=weight, gain=math.inf)  # type: ignore[no-any-return]

        self._tasks = [task(Move, humanoid.pelvis, BODY, CENTER), task(Turn, humanoid.pelvis, BODY, PELVIS)]
        self._tasks += [task(Turn, humanoid.chest, BODY, CHEST)]
        self._tasks += [task(Point, segment, BODY) for limb in humanoid.limbs for segment in limb.segments]
        self._hands = [(side, how) for side, how in enumerate(hands) if how]
        for side, how in self._hands:
            self._tasks.append(task(Turn if how == "pose" else Point, humanoid.hands[side], DETAIL))
        self._head = head
        self._tasks += [task(Turn, humanoid.head, DETAIL)] if head else []
        posture = PostureTask(priority=DETAIL, weight=POSTURE, gain=math.inf, target=humanoid.rest)
        self._solver = Solver(
            humanoid.robot,
            [*self.feet[0].tasks, *self.feet[1].tasks, *self._tasks, posture],
            constraints=[humanoid.collision] if humanoid.collision else [],
            dt=dt,
            locked=humanoid.unused,
            rest=humanoid.rest,
        )
        self._solver.set_window(*humanoid.window)

    def start(self, figure: Figure, stands: Array) -> Array:
        """Jump to the figure's first frame: search each limb's whole range, then let the solver settle."""
        humanoid, robot = self.humanoid, self.humanoid.robot
        bases = np.array([figure.pelvis[0]] * 2 + [figure.chest[0]] * 2)
        self.q = humanoid.nearest_posture(figure.directions[0] @ bases)
        pelvis = np.eye(4)
        pelvis[:3, :3], pelvis[:3, 3] = figure.pelvis[0], figure.center[0] + (0, 0, 0.05 * humanoid.leg_length)
        robot.set_base_pose(self.q, pelvis @ inverse(humanoid.poses(self.q[None], [humanoid.pelvis])[0, 0]))
        for foot in self.feet:
            foot.release()
        self._solver.reset()
        still = Figure(*(np.repeat(array[:1], self.steps, axis=0) for array in figure))
        for down in (np.zeros(2, bool), stands):
            for _ in range(MOST_SETTLING // self.steps + 2):
                before = self.q
                self.follow(still, down[None])
                if np.abs(self.q - before).max() < SETTLED * self.steps:
                    break
        return self.q

    def follow(self, figure: Figure, stands: Array) -> tuple[Array, Array]:
        """Follow a figure that has `steps` entries for each frame of `stands` (frames, 2).

        Returns the configurations (frames, nq), and which feet are on the ground in them (frames, 2).
        """
        columns = [
            figure.center,
            figure.pelvis,
            figure.chest,
            *(FAR * figure.directions).reshape(-1, 8, 3).swapaxes(0, 1),
        ]
        columns += [
            figure.hands[:, side] if how == "pose" else FAR * figure.hands[:, side, :, 0] for side, how in self._hands
        ]
        columns += [figure.head] * self._head
        targets = zip(*columns, strict=True)
        ankles, angles, heights = figure.ankles.tolist(), figure.feet.tolist(), figure.heights.tolist()
        path, contacts = np.empty((len(stands), len(self.q))), np.empty((len(stands), 2), bool)
        q, step, feet = self.q, self._solver.step, list(enumerate(self.feet))
        for frame, down in enumerate(stands.tolist()):
            first = frame * self.steps
            for side, foot in feet:
                foot.begin_frame(q, down[side], ankles[first][side], angles[first][side])
            for index in range(first, first + self.steps):
                for side, foot in feet:
                    foot.aim(q, ankles[index][side], angles[index][side], heights[index][side])
                for task, target in zip(self._tasks, next(targets), strict=True):
                    task.target = target
                q = step(q).q
            path[frame], contacts[frame] = q, [foot.stands for foot in self.feet]
        self.q = q
        return path, contacts
