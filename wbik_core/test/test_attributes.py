"""Every public attribute of a task, a constraint or a solver takes effect or refuses."""

import inspect

import numpy as np
import pytest

import wbik_core as wbik

HAND, ELBOW = "panda_hand", "panda_link4"
REFUSALS = (wbik.WbikError, AttributeError, TypeError, ValueError)
SQUARE = [(-0.1, -0.1, 0), (0.05, -0.1, 0), (0.05, 0.1, 0), (-0.1, 0.1, 0)]
POSE = wbik.make_pose((0.4, 0.2, 0.5), (1, 0.2, 0, 0))

# Arguments with which each is at work, then other values for the attributes that are its own.
ROWS = {
    wbik.FrameTask: ({"link": HAND, "target": POSE}, {"rotation_axes": "z", "rotation_weight": 0.01}),
    wbik.RelativeFrameTask: (
        {"link": HAND, "reference": "panda_link0", "target": POSE},
        {"rotation_axes": "z", "rotation_weight": 0.01},
    ),
    wbik.PositionTask: ({"link": HAND, "target": (0.4, 0.2, 0.5)}, {}),
    wbik.OrientationTask: ({"link": HAND, "target": POSE}, {}),
    wbik.ComTask: ({"target": (0.1, 0.1, 0.4)}, {}),
    wbik.LookAtTask: ({"link": HAND, "target": (1, 1, 0)}, {"axis": "y"}),
    wbik.BoxTask: (
        {"link": HAND, "lower": (0.4, 0.1, 0), "upper": (1, 1, 0.5)},
        {"lower": (0.5, 0.2, 0), "upper": (1, 1, 0.3)},
    ),
    wbik.HalfSpaceTask: ({"link": HAND, "normal": "x", "point": (0.4, 0, 0)}, {"normal": "y", "point": (0.5, 0, 0)}),
    wbik.ConeTask: ({"link": HAND, "angle": 0.2, "direction": "x"}, {"angle": 1.5, "axis": "y", "direction": "y"}),
    wbik.DistanceTask: ({"link": HAND, "reference": "panda_link5", "maximum": 0.1}, {"maximum": 0.12}),
    wbik.PostureTask: (
        {"target": {"panda_joint1": 0.5}},
        {"joints": ["panda_joint1"], "joint_weights": {"panda_joint1": 0.01}},
    ),
    wbik.JointCouplingTask: (
        {"coefficients": {"panda_joint1": 1, "panda_joint3": 1}, "target": 0.5},
        {"coefficients": {"panda_joint5": 2}},
    ),
    wbik.JointRangeTask: (
        {"minimum": {"panda_joint1": 0.3}},
        {"minimum": {"panda_joint1": 0.6}, "maximum": {"panda_joint3": -0.2}},
    ),
    wbik.LimitAvoidanceTask: ({"margin": 0.4}, {"margin": 0.3, "joints": ["panda_joint2"]}),
    wbik.ManipulabilityTask: ({"link": HAND, "target": 1.0}, {"rotation": False, "link": "panda_link6"}),
    wbik.SupportPolygonTask: (
        {"contacts": {"panda_link0": SQUARE, ELBOW: SQUARE}, "margin": 0.09},
        {"margin": 0.2, "active": ["panda_link0"], "contacts": {ELBOW: SQUARE}},
    ),
    wbik.DifferentialDriveTask: ({"link": "panda_link0"}, {}),
    wbik.JointInequality: (
        {"coefficients": {"panda_joint1": 1, "panda_joint3": 1}, "minimum": 0.3},
        {"coefficients": {"panda_joint5": 2}, "minimum": 0.5, "maximum": 0.3},
    ),
}
SHARED = {
    **{"name": "other", "priority": 2, "weight": 0.01, "gain": 1.0, "enabled": False, "target": None, "velocity": None},
    **{"max_speed": 0.01, "max_angular_speed": 0.01, "tolerance": 10.0, "angular_tolerance": 10.0},
    **{"link": ELBOW, "offset": (0.1, 0.2, 0), "reference": "panda_link1", "reference_offset": (0, 0.1, 0.1)},
    **{"axes": "x", "axes_frame": "target", "minimum": 0.1},
}


@pytest.fixture
def mobile(panda, ready):
    """A robot that every class fits, and a configuration of it."""
    return panda.replace(base="planar"), np.r_[0, 0, 0, ready]


def attributes(instance):
    """What is stored under a public name, and the properties."""
    described = [name for name in dir(instance) if hasattr(inspect.getattr_static(instance, name), "__set__")]
    return sorted({name for name in [*vars(instance), *described] if not name.startswith("_")} - {"revision"})


def solver_of(robot, rows):
    """It shares its level with another task, so that weights and priorities tell."""
    other = wbik.PositionTask(HAND, name="other_task", target=(0.3, -0.3, 0.4), priority=0, gain=2.0)
    tasks, constraints = ([rows], []) if isinstance(rows, wbik.Task) else ([], [rows])
    return wbik.Solver(robot, [*tasks, other], constraints=constraints, max_velocity=2.0, dt=0.02)


def motion(solver, q, steps=25):
    """The joints, and the status of each task, along the steps from rest."""
    solver.reset()
    rows = []
    for _ in range(steps):
        q = (step := solver.step(q)).q
        rows.append([*q, *(report.status is wbik.Status.CONVERGED for report in step.tasks.values())])
    return np.array(rows)


def test_every_class_is_listed():
    exported = {cls for cls in (getattr(wbik, name) for name in wbik.__all__) if isinstance(cls, type)}
    rows = {cls for cls in exported if issubclass(cls, wbik.Task | wbik.Constraint)}
    assert rows - {wbik.Task, wbik.Constraint, wbik.SelfCollision} == set(ROWS)


@pytest.mark.parametrize("cls", ROWS, ids=lambda cls: cls.__name__)
def test_an_assignment_while_running_does_what_it_does_before_the_first_step(mobile, cls):
    (panda, ready), (arguments, others) = mobile, ROWS[cls]
    usual = motion(solver_of(panda, cls(**arguments)), ready)
    for name in attributes(cls(**arguments)):
        value, late, early = (SHARED | others)[name], cls(**arguments), cls(**arguments)
        motion(solver := solver_of(panda, late), ready, 2)
        try:
            setattr(late, name, value)
        except REFUSALS:
            continue
        setattr(early, name, value)
        changed = motion(solver, ready)
        assert changed == pytest.approx(motion(solver_of(panda, early), ready), abs=1e-9), name
        if name in others:
            assert np.abs(changed - usual).max() > 1e-7, name
        if name in others and name in inspect.signature(cls).parameters:
            assert changed == pytest.approx(motion(solver_of(panda, cls(**arguments | {name: value})), ready)), name


@pytest.mark.parametrize("cls", ROWS, ids=lambda cls: cls.__name__)
def test_an_edit_in_place_does_what_an_assignment_does(mobile, cls):
    def edit(container):
        container[next(iter(container)) if isinstance(container, dict) else -1] += 0.05

    (panda, ready), arguments = mobile, ROWS[cls][0]
    for name in attributes(cls(**arguments)):
        edited, assigned = cls(**arguments), cls(**arguments)
        motion(solver := solver_of(panda, edited), ready, 2)
        value = getattr(edited, name, None)
        if not (isinstance(value, np.ndarray | dict | list) and len(value)):
            continue
        edit(copy := value.copy())
        try:
            edit(value)
        except REFUSALS:
            continue
        setattr(assigned, name, copy)
        assert motion(solver, ready) == pytest.approx(motion(solver_of(panda, assigned), ready), abs=1e-9), name


def test_a_velocity_edited_in_place_is_followed_or_refused(panda, ready):
    task = wbik.PositionTask(HAND, gain=0.0)
    task.velocity = (0.1, 0, 0)
    solver = wbik.Solver(panda, task)
    solver.step(ready)
    task.velocity[:] = (0, 0.2, 0)
    twist = panda.frame_jacobian(ready, HAND) @ solver.step(ready).velocity
    assert twist[:3] == pytest.approx((0, 0.2, 0), abs=2e-3)
    task.velocity[0] = np.nan
    with pytest.raises(wbik.InputError, match="velocity"):
        solver.step(ready)


@pytest.mark.parametrize(("name", "bad"), [("lower", (2, 2, 2)), ("gain", -1), ("priority", 0.5), ("offset", "x")])
def test_a_refused_assignment_changes_nothing(name, bad):
    task = wbik.BoxTask(**ROWS[wbik.BoxTask][0])
    before = np.copy(getattr(task, name))
    with pytest.raises(wbik.InputError, match=name):
        setattr(task, name, bad)
    assert np.array_equal(getattr(task, name), before)


def fence():
    return wbik.JointInequality({"panda_joint1": 1, "panda_joint3": 1}, maximum=0.01)


def ball():
    collision = wbik.SelfCollision(pairs=[])
    collision.add("ball", wbik.Sphere(0.1, pose=(0.4, 0.25, 0.5)))
    return collision


def test_every_attribute_of_a_solver_takes_effect_after_a_step_or_refuses(panda, ready):
    def broken(_):
        raise ArithmeticError

    values = {
        **{
            "robot": panda,
            "loaded_robot": panda,
            "dt": 0.1,
            "dofs": None,
            "tasks": {},
            "constraints": [fence()],
            "collision": ball(),
        },
        **{"backend": broken, "active_set": False, "max_velocity": 0.1, "max_acceleration": 1.0, "max_jerk": 10.0},
        **{"locked": "panda_joint1", "rest": ready + 0.3, "unwind": False, "trunk_stiffness": 0.0, "corrections": 0},
    }

    def solver(**options):
        task = wbik.PositionTask(HAND, target=(1.0, 1.0, 0.5))
        return wbik.Solver(panda, task, **{"dt": 0.02, "max_velocity": 2.0} | options)

    usual = motion(solver(), ready)
    for name in attributes(solver()):
        motion(running := solver(), ready, 2)
        if name in ("robot", "loaded_robot", "dt", "dofs", "tasks"):
            with pytest.raises(AttributeError):
                setattr(running, name, values[name])
            continue
        setattr(running, name, values[name])
        built = solver(**{"constraints" if name == "collision" else name: values[name]})
        assert (changed := motion(running, ready)) == pytest.approx(motion(built, ready), abs=1e-9), name
        if name not in ("active_set", "unwind", "trunk_stiffness"):  # these do not tell on this arm and this goal
            assert changed.shape != usual.shape or np.abs(changed - usual).max() > 1e-7, name


@pytest.mark.parametrize(
    ("make", "assignable"),
    [
        (lambda robot: wbik.PoseSolver(robot, tip=HAND), ()),
        (lambda robot: wbik.WholeBodySolver(robot, wbik.PositionTask(HAND)), ("locked", "optional")),
        (wbik.PathPlanner, ()),
    ],
    ids=["pose", "whole body", "planner"],
)
def test_a_query_solver_refuses_all_assignments_but_those_that_it_follows(panda, make, assignable):
    solver = make(panda)
    for name in set(attributes(solver)) - {"constraints", "collision", *assignable}:
        with pytest.raises(AttributeError):
            setattr(solver, name, None)


def test_a_whole_body_solver_follows_its_assignments(panda, ready):
    near, far = wbik.PositionTask(HAND, target=(0.3, 0.3, 0.5)), wbik.PositionTask(ELBOW, target=(5, 0, 0), priority=1)
    solver = wbik.WholeBodySolver(panda, [near, far])
    assert not solver.solve(seed=ready)
    solver.optional, solver.locked = far, "panda_joint1"
    assert (result := solver.solve(seed=ready, timeout=1.0))
    assert result.q[0] == ready[0]


def test_an_error_overridden_in_a_subclass_of_a_compiled_task_is_used(panda, ready):
    class Raised(wbik.PositionTask):
        def error(self, robot, q):
            return super().error(robot, q) + np.array([0, 0, 0.1])

    task = Raised(HAND, target=(0.4, 0.1, 0.4))
    *_, step = wbik.Solver(panda, task).steps(ready, 500)
    for q in (step.q, wbik.WholeBodySolver(panda, task).solve(seed=ready, timeout=1.0).q):
        assert panda.frame_pose(q, HAND)[:3, 3] == pytest.approx((0.4, 0.1, 0.5), abs=2e-4)


def test_tasks_are_named_or_given_themselves(panda, ready):
    hand, posture = wbik.PositionTask(HAND, target=(0.4, 0.2, 0.4)), wbik.PostureTask(target=ready + 0.1, priority=1)
    steps = [wbik.Solver(panda, [hand, posture]).step(ready, only=only).q for only in ([hand], [HAND], HAND, None)]
    assert np.array_equal(steps[0], steps[1])
    assert np.array_equal(steps[0], steps[2])
    assert not np.allclose(steps[0], steps[3], atol=1e-6)
    solver = wbik.Solver(panda, [hand, posture])
    with pytest.raises(wbik.UnknownNameError, match="posture"):
        solver.step(ready, only=["postur"])
    assert solver.remove(hand) is hand
    assert list(solver.tasks) == ["posture"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda robot: wbik.Solver("panda"), "Robot.from_urdf"),
        (lambda robot: wbik.PoseSolver("panda", tip=HAND), "Robot.from_urdf"),
        (lambda robot: wbik.WholeBodySolver("panda", []), "Robot.from_urdf"),
        (lambda robot: wbik.Solver(robot, [fence()]), "goes in constraints"),
        (lambda robot: wbik.Solver(robot, constraints=wbik.PostureTask()), "goes in tasks"),
        (lambda robot: wbik.Solver(robot, [wbik.PostureTask]), "is not a task"),
        (lambda robot: wbik.Solver(robot, locked="joint"), "'joint'"),
        (lambda robot: wbik.Solver(robot, type("Odd", (wbik.PositionTask,), {"kind": "odd"})(HAND)), "'odd'"),
    ],
)
def test_a_slip_in_the_arguments_is_named(panda, make, message):
    with pytest.raises(wbik.WbikError, match=message):
        make(panda)
