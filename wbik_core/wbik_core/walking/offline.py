"""Plan a whole walk ahead of time, as a `Motion`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Box, Mesh, Obstacle
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.contacts import Contact, intervals
from wbik_core.motion.derivatives import accelerations, velocities
from wbik_core.motion.motion import Motion, SceneMesh, checked_rate
from wbik_core.planning.space import finished
from wbik_core.solver.solver import Solver
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_vector
from wbik_core.walking.biped import Biped, Gait
from wbik_core.walking.footsteps import MAX_STEPS, Footstep, checked_steps, step_change, steps_along, steps_at
from wbik_core.walking.servos import Servos
from wbik_core.walking.walker import MOST_LAG, Walker

FPS = 200.0  # the default rate, and the least at which a walk is solved
MAX_TICKS = 400_000
UPPER_ACCELERATION = 10.0  # rad/s^2, of the joints above the legs
REST = 0.05  # seconds of standing at each end


def plan_walk(
    robot: Robot,
    to: ArrayLike | None = None,
    *,
    footsteps: Iterable[Footstep] | None = None,
    velocity: ArrayLike | None = None,
    seconds: float | None = None,
    q: ArrayLike | None = None,
    tasks: Iterable[Task] = (),
    obstacles: Mapping[str, Obstacle] | None = None,
    constraints: Iterable[Constraint] = (),
    gait: Gait | None = None,
    feet: Sequence[str] = (),
    servo: ArrayLike | None = None,
    fps: float = FPS,
    watch: Callable[[float, Array], None] | None = None,
) -> Motion:
    """A biped's walk, from standing to standing. It raises if the legs cannot follow it, or its ZMP leaves the soles.

    Args:
        to: `x y yaw` in the world, for the point between the ankles. The route avoids the obstacles.
        footsteps: Or these, which may climb.
        velocity, seconds: Or `vx vy yaw_rate` in the robot's heading, scaled down to the gait, for about so long.
        q: Where it stands at first. By default at the origin, facing +x, with bent knees.
        tasks: For the arms and the trunk. One that has no target moves along with the root link.
        obstacles: By name. The boxes and meshes that stand in the world become the motion's terrain.
        constraints: For the solver. A `SelfCollision` is added if there are obstacles and none is given.
        feet: The feet's links, if those that are found are not the right ones.
        servo: The stiffness and the damping of position servos, for which the motion gets `commands`.
        watch: Called with the time and the configuration before each tick, to move the tasks' targets.
    """
    if sum(each is not None for each in (to, footsteps, velocity)) != 1 or (velocity is None) != (seconds is None):
        raise InputError("a walk takes one of: a goal; footsteps; a velocity and its seconds")
    biped, tasks, fps = Biped(robot, gait, feet), list(tasks), checked_rate(fps, "fps")
    biped.require_walking()
    gains = None if servo is None else as_vector(servo, 2, "the servos' stiffness and damping")
    servos = None if gains is None else Servos(robot, gains[0], gains[1], biped)
    start, stride = biped.standing_posture() if q is None else robot.checked(q), math.ceil(FPS / fps)
    posture = PostureTask(target=start, priority=max((task.priority for task in tasks), default=-1) + 1)
    constraints = _with_obstacles(list(constraints), obstacles or {}, start)
    solver = Solver(
        robot,
        [*tasks, posture],
        constraints=constraints,
        dt=1 / (fps * stride),
        rest=start,
        max_acceleration=UPPER_ACCELERATION,
    )
    walker = Walker(solver, biped)
    steps = _footsteps(walker, start, to, footsteps, velocity, seconds)
    if (len(steps) + 4) * biped.step_time / solver.dt > MAX_TICKS:
        raise InputError(f"the walk would have more than {MAX_TICKS} frames; make it shorter, or lower its rate")
    path, shares, down = _follow(walker, start, steps, tasks, watch, stride)
    motion = Motion(fps, robot.joint_names, path[::stride], foot_contacts=down[::stride])
    motion.terrain = _terrain(solver.collision.obstacles.values() if solver.collision else ())
    for foot, (link, patch) in enumerate(zip(biped.links, biped.patches, strict=True)):
        for first, stop in intervals(down[::stride, foot]):
            raised = abs(biped.soles(motion.q[first])[foot][2, 3]) > MOST_LAG
            motion.contacts.append(Contact(link, first, stop, patch, surface="terrain" if raised else "ground"))
    if servos:
        states = zip(path, velocities(path, fps * stride), accelerations(path, fps * stride), shares, strict=True)
        commands = [servos.set_points(solver.loaded_robot, *state) for state in list(states)[::stride]]
        motion.commands, motion.servo = np.array(commands), gains
    return motion


def _with_obstacles(constraints: list[Constraint], obstacles: Mapping[str, Obstacle], q: Array) -> list[Constraint]:
    """The constraints, with the obstacles in a copy of their `SelfCollision`."""
    if not obstacles:
        return constraints
    given = next((each for each in constraints if isinstance(each, SelfCollision)), None)
    collision = given.__copy__() if given else SelfCollision(reference=q)
    for name, obstacle in obstacles.items():
        collision.add(name, obstacle)
    return [collision, *(each for each in constraints if each is not given)]


def _footsteps(
    walker: Walker,
    q: Array,
    to: ArrayLike | None,
    footsteps: Iterable[Footstep] | None,
    velocity: ArrayLike | None,
    seconds: float | None,
) -> list[Footstep]:
    biped, footing, router = walker.biped, walker.footing(q), walker.router
    if footsteps is not None:
        return checked_steps(biped, footing, footsteps)
    walker.survey(q)
    if to is not None:
        router.check_goal(start := footing.middle(), goal := as_vector(to, 3, "the goal, x y yaw,"))
        if (route := finished(router.route(start, goal))) is None:
            raise InputError("no route to the goal was found among the obstacles")
        return steps_along(biped, footing, route)
    if not (isinstance(seconds, Real) and 0 < seconds <= MAX_STEPS * biped.step_time):
        raise InputError(f"the seconds must be above 0 and at most {MAX_STEPS * biped.step_time:.0f}, not {seconds!r}")
    velocity = np.clip(as_vector(velocity, 3, "the velocity, vx vy yaw_rate,"), -1e6, 1e6)
    steps = steps_at(biped, footing, velocity, max(round(seconds / biped.duration(step_change(biped, velocity)[0])), 1))
    clear, obstacle = walker.clear_steps(footing, steps, router.room)
    if obstacle:
        raise InputError(f"at this velocity the robot meets {obstacle!r} after {len(clear)} steps")
    return steps


def _follow(
    walker: Walker,
    q: Array,
    steps: list[Footstep],
    tasks: list[Task],
    watch: Callable[[float, Array], None] | None,
    stride: int,
) -> tuple[Array, tuple[Array | None, ...], Array]:
    """For each tick: the configuration, the shares of the weight, and which feet are down."""
    dt, rest = walker.solver.dt, stride * math.ceil(REST / (walker.solver.dt * stride))
    rows: list[tuple[Array, Array | None, tuple[bool, bool]]] = [(q, None, (True, True))] * (rest + 1)
    if steps:
        walker.start(q, steps)
    while (pattern := walker.pattern) and walker.walking:
        if watch:
            watch(len(rows) * dt, q.copy())
        step = walker.step(q, [task for task in tasks if task.target is None])
        if problem := walker.problem(step):
            number = min(len(steps) - len(pattern.steps) + 1, len(steps))
            raise InputError(f"at footstep {number} of {len(steps)}, {problem}; try shorter or slower steps")
        q = step.q
        rows.append((q, pattern.shares, (pattern.swinging != 0, pattern.swinging != 1)))
    rows += [rows[-1]] * (rest + (1 - len(rows)) % stride)
    path, shares, down = zip(*rows, strict=True)
    return np.array(path), shares, np.array(down)


def _terrain(obstacles: Iterable[Obstacle]) -> SceneMesh | None:
    import trimesh

    parts = [
        (
            trimesh.creation.box(each.size)
            if isinstance(each, Box)
            else trimesh.Trimesh(each.vertices * each.scale, each.faces, process=False)
        ).apply_transform(each.pose)
        for each in obstacles
        if isinstance(each, Box | Mesh) and not each.attached_to
    ]
    whole: Any = trimesh.util.concatenate(parts)
    return SceneMesh(np.array(whole.vertices), np.array(whole.faces)) if parts else None
