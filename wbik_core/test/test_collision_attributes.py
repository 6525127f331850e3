"""A collision constraint's attributes take effect or refuse. It serves several robots, and it copies."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from test_collision import MARGIN, RADIUS, ROBOT, SHAPES, URDF, follow, gaps, make, places
from test_obstacles import FLOORS

import wbik_core as wbik
from wbik_core.testing import Judge

CLONES = [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
INSIDE = ROBOT.configuration({"a0": 0.3, "b0": -0.3 + 2 * RADIUS + 0.005})
TINY = wbik.CollisionShapes({link: np.zeros((1, 7)) for link in "ab"})
CHANGES = {"gain": 2.0, "max_speed": 0.01, "tolerance": 1.0, "enabled": False, "shapes": TINY}
REFUSALS = AttributeError, TypeError, ValueError, wbik.WbikError


def attributes():
    own = [name for name, value in inspect.getmembers(wbik.SelfCollision) if inspect.isdatadescriptor(value)]
    names = {*own, *inspect.signature(wbik.SelfCollision).parameters, *vars(wbik.SelfCollision()), "target"}
    return sorted(name for name in names - {"revision"} if not name.startswith("_"))


@pytest.mark.parametrize("name", attributes())
def test_an_assignment_changes_the_next_step_or_is_refused(name):
    solver, unchanged = (wbik.Solver(ROBOT, constraints=[wbik.SelfCollision(shapes=SHAPES)]) for _ in range(2))
    collision = solver.collision
    for each in (solver, unchanged):
        each.step(ROBOT.configuration())
    if name in CHANGES:
        setattr(collision, name, CHANGES[name])
        ours, theirs = solver.step(INSIDE), unchanged.step(INSIDE)
        assert np.abs(ours.q - theirs.q).max() > 1e-5 or ours.tasks["collision"][0] != theirs.tasks["collision"][0]
    else:
        for value in (0.5, "other", [("a", "b")], SHAPES):
            with pytest.raises(REFUSALS):
                setattr(collision, name, value)


@pytest.mark.parametrize("clone", [lambda each: each, *CLONES])
@pytest.mark.parametrize(
    "edit",
    [
        lambda c: c.obstacles["ball"].pose.__setitem__((0, 3), 0.0),
        lambda c: c.obstacles.__setitem__("other", wbik.Sphere(1)),
        lambda c: c.shapes.capsules["a"].__setitem__((0, 6), 1.0),
        lambda c: c.shapes.capsules.update(a=np.ones((1, 6))),
        lambda c: c.shapes.warnings.append("more"),
        lambda c: setattr(c.shapes, "capsules", {}),
        lambda c: c.pairs.watched.clear(),
        lambda c: c.pairs.smaller_margins.update({("a", "b"): 0.0}),
    ],
)
def test_an_edit_in_place_is_refused(edit, clone):
    collision = wbik.SelfCollision(shapes=SHAPES).bind(ROBOT)
    collision.add("ball", wbik.Sphere(0.1, pose=(2, 0, 0)))
    collision = clone(collision)
    with pytest.raises(REFUSALS):
        edit(collision)


@pytest.mark.parametrize("clone", [lambda each: each, *CLONES])
def test_a_links_capsules_can_be_replaced_while_running(clone):
    solver, _ = make([(0, 0, 0.5)] * 2)
    q = follow(solver)[-1]
    collision = (solver := clone(solver)).collision
    collision.shapes.capsules["a"] = [[0, 0, 0, 0, 0, 0, RADIUS + 0.03]]
    assert collision.clearance(q).distance == pytest.approx(MARGIN - 0.03, abs=5e-4)
    assert gaps(follow(solver, q))[-1] == pytest.approx(MARGIN + 0.03, abs=5e-4)


def test_what_it_was_made_from_stays_the_users_own():
    pose, shapes = wbik.make_pose((-0.3, 0, 0)), copy.copy(SHAPES)
    collision = wbik.SelfCollision(shapes=shapes).bind(ROBOT)
    collision.add("ball", wbik.Sphere(0.1, pose=pose))
    pose[2, 3], shapes.capsules["a"][0, 6] = 0.2, 0.15
    assert collision.obstacles["ball"].pose[2, 3] == 0
    assert collision.clearance(ROBOT.configuration()).distance == pytest.approx(0.4 - RADIUS)
    assert wbik.SelfCollision(shapes=shapes).bind(ROBOT).clearance(ROBOT.configuration())[0] == pytest.approx(0.4)


def test_its_error_is_the_depth_in_the_margin_and_its_jacobian_the_gradient():
    collision = wbik.SelfCollision(shapes=SHAPES)
    error, jacobian = collision.error(ROBOT, INSIDE), collision.jacobian(ROBOT, INSIDE)
    assert error[error > 0] == pytest.approx([MARGIN - 0.005])
    assert jacobian[np.argmax(error)] == pytest.approx([-1, 0, 0, 1, 0, 0])


VARIANTS = [{}, {"base": "floating"}, {"base": "planar"}, {"locked": ["a0", "a1", "a2", "b0", "b1", "b2"]}]


@pytest.mark.parametrize("first", VARIANTS)
@pytest.mark.parametrize("base", ["fixed", "planar", "floating"])
def test_one_constraint_protects_a_model_with_any_base_and_locked_joints(first, base):
    collision = wbik.SelfCollision(shapes=SHAPES).bind(wbik.Robot.from_string(URDF, **first))
    collision.add("ball", wbik.Sphere(0.1, pose=(0, 0.5, 0.5)))
    robot = wbik.Robot.from_string(URDF, base=base)
    tasks = [wbik.PositionTask(link, target=(0, 0.5, 0.5), max_speed=1.0) for link in "ab"]
    path, judge = follow(wbik.Solver(robot, tasks, constraints=[collision]), robot.configuration()), Judge(robot, URDF)
    a, b = (np.array([judge.pose(q, link)[:3, 3] for q in path]) for link in "ab")
    to_ball = np.linalg.norm(np.vstack([a, b]) - (0, 0.5, 0.5), axis=1) - 0.1 - RADIUS
    assert to_ball.min() == pytest.approx(MARGIN, abs=5e-4)
    assert collision.clearance(path[-1]).distance == pytest.approx(MARGIN, abs=5e-4)
    collision.remove("ball")
    path = follow(wbik.Solver(robot, tasks, constraints=[collision]), path[-1])
    apart = [np.linalg.norm(np.subtract(*judge.poses(q, ["a", "b"]))[:3, 3]) - 2 * RADIUS for q in path]
    assert min(apart) == pytest.approx(MARGIN, abs=5e-4)


def test_another_model_is_refused(panda):
    with pytest.raises(wbik.InputError, match="another model"):
        wbik.SelfCollision(shapes=SHAPES).bind(ROBOT).bind(panda)


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize("floor", ["ground", "mesh", "cloud"])
def test_a_copy_of_a_running_solver_goes_the_same_way(floor, clone):
    solver, collision = make([(0, 0, -1), (0, 0, -1)])
    collision.add("floor", FLOORS[floor])
    collision.add("box", wbik.Box((0.1, 0.1, 0.1), pose=(0, 0.1, 0), attached_to="a", mass=1.0))
    q = follow(solver, ticks=30)[-1]
    twin, path = clone(solver), follow(solver, q, 250)
    del solver, collision
    np.testing.assert_allclose(follow(twin, q, 250), path, atol=1e-9)
    assert min(gaps(path).min(), places(path, "b")[:, 2].min() - RADIUS) == pytest.approx(MARGIN, abs=1e-3)


@pytest.mark.parametrize("clone", CLONES)
def test_a_copy_has_obstacles_of_its_own(clone):
    collision, q = wbik.SelfCollision(shapes=SHAPES).bind(ROBOT), ROBOT.configuration()
    collision.add("ball", wbik.Sphere(0.1, pose=(-0.3, 0, 0)))
    before, twin = collision.clearance(q), clone(collision)
    twin.move("ball", (-0.3, 0, 0.2))
    assert twin.clearance(q).distance == pytest.approx(before.distance - 0.2)
    assert collision.clearance(q) == before
