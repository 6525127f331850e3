"""The snapshot of a posed robot: how each task stands at the pose that is drawn, and a headline for the whole."""

from collections.abc import Callable, Collection, Mapping

from wbik_core.arrays import Array
from wbik_core.solver.blocking import blocked_text
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status
from wbik_core.viewer.figures import Limb, error_text, is_met, locate, placed_tasks, set_clearance, task_errors
from wbik_core.viewer.limb_ik import Attempt
from wbik_core.viewer.snapshot import Snapshot, TaskState
from wbik_core.viewer.soles import Soles
from wbik_core.viewer.whole_body import WholeBodyMotion


class PoseVerdict:
    """A task is green only if q meets it. Of one that it does not, a solver may say that it is on its way, or why not.

    Args:
        goals: Targets that take the place of the tasks' own.
    """

    def __init__(self, solver: Solver, q: Array, goals: Mapping[str, Array]) -> None:
        self._solver, self._robot, self._goals, self._shot = solver, solver.loaded_robot, goals, Snapshot(q)
        self._tasks = tasks = {name: task for name, task in solver.tasks.items() if task.enabled}
        self._errors = {name: task_errors(task, self._robot, q, goals.get(name)) for name, task in tasks.items()}
        unmet = [name for name, task in tasks.items() if not is_met(task, *self._errors[name])]
        self._unmet = {name: Status.OFF if tasks[name].preference else Status.OUT_OF_REACH for name in unmet}
        self._details: dict[str, str] = {}
        self._shot.headline = "forward kinematics"

    def under_way(self, headline: str) -> None:
        self._shot.headline, self._shot.status = headline, Status.MOVING
        self._unmet |= dict.fromkeys(self._missed(), Status.MOVING)

    def by_whole_body(self, motion: WholeBodyMotion, unloading: Collection[str]) -> None:
        shot, step, blockers = self._shot, motion.step, motion.blockers()
        shot.tick_time = motion.tick_time
        if step and step.failure:
            shot.headline, shot.status = step.message, Status.FAILED
            return
        if motion.retreat or unloading:
            doing = "backing out of a collision" if motion.retreat else f"taking the weight off {', '.join(unloading)}"
            self.under_way(doing)
            if stuck := [name for name in self._missed() if name in blockers and self._tasks[name].one_sided]:
                shot.headline, shot.status = (
                    f"{doing}: {blocked_text(stuck[0], blockers[stuck[0]])}",
                    Status.OUT_OF_REACH,
                )
            return
        stalled = [name for name in self._missed() if step and name in (*step.out_of_reach, *blockers)]
        moving = [name for name in self._missed() if name not in stalled]
        self._unmet |= dict.fromkeys(moving, Status.MOVING)
        for name in stalled:
            self._details[name] = blocked_text(name, blockers[name]) if name in blockers else f"{name} has stalled"
        first = min((self._tasks[name].priority for name in self._missed()), default=0)
        if told := [name for name in stalled if self._tasks[name].priority == first]:
            told.sort(key=lambda name: name not in self._goals)
            shot.headline = self._details[told[0]] + f"; also off target: {', '.join(told[1:])}" * (len(told) > 1)
            shot.status = Status.OUT_OF_REACH
        elif moving:
            shot.headline, shot.status = f"moving: {', '.join(moving)}", Status.MOVING
        else:
            shot.headline, shot.status = "converged", Status.CONVERGED

    def by_method(self, method: str, attempt: Attempt | None, wanted: Collection[str], position_only: bool) -> None:
        shot = self._shot
        if attempt is None or attempt.refusal:
            shot.headline, shot.status = (attempt.refusal, Status.FAILED) if attempt else ("drag a target", Status.OFF)
            return
        limbs = [name for name in self._missed() if isinstance(self._tasks[name], Limb)]
        off = [name for name in limbs if not (position_only and is_met(self._tasks[name], self._errors[name][0], 0))]
        verdict = "no solution" if set(off) & set(wanted) else "solved"
        shot.headline, shot.tick_time = f"{method}: {verdict} after {attempt.iterations} iterations", attempt.seconds
        if moved := [name for name in off if name not in wanted]:
            shot.headline += f", which moved {', '.join(moved)} off target"
        shot.status = Status.OUT_OF_REACH if off else Status.CONVERGED

    def snapshot(self, priorities: Mapping[str, int], can_drag: Callable[[str], bool], soles: Soles) -> Snapshot:
        shot, robot, placed = self._shot, self._robot, placed_tasks(self._tasks)
        for name, priority in priorities.items():
            if name not in self._tasks:
                shot.tasks[name] = TaskState(priority, Status.OFF, "off")
                continue
            error = error_text(self._tasks[name], robot, *self._errors[name])
            state = TaskState(
                priority, self._unmet.get(name, Status.CONVERGED), error, detail=self._details.get(name, "")
            )
            if task := placed.get(name):
                own = task.pose(robot, shot.q) if task.target is None else task.target_pose()
                target, tool = locate(
                    task, robot, shot.q, task.reference_pose(robot, shot.q) @ self._goals.get(name, own)
                )
                state = state._replace(target=target, tool=tool, draggable=can_drag(name))
            shot.tasks[name] = state
        if robot.mass and robot.base != "fixed":
            shot.center_of_mass = robot.center_of_mass(shot.q)
        if self._solver.collision:
            set_clearance(shot, self._solver.collision.clearance(shot.q))
        for constraint in [each for each in self._solver.constraints if each is not self._solver.collision]:
            if constraint.enabled and constraint.error(robot, shot.q).max(initial=0.0) > max(
                constraint.tolerance, 1e-3
            ):
                shot.add_fault(f"constraint {constraint.name} is violated")
        if soles.points:
            soles.measure(shot)
        return shot

    def _missed(self) -> list[str]:
        """The tasks that are not met, and are no preferences."""
        return [name for name, status in self._unmet.items() if status is not Status.OFF]
