"""The collision constraint in a solver, on robots of spheres whose distances Pinocchio's poses give."""

import numpy as np
import pytest
from small_robots import joint, urdf

import wbik_core as wbik
from wbik_core.testing import Judge

RADIUS, MARGIN = 0.05, 0.02
AXES = ("1 0 0", "0 1 0", "0 0 1")


def gantry(name, at):
    """Three sliders that carry the link `name`."""
    links = ["base", f"{name}_x", f"{name}_y", name]
    return [
        joint(f"{name}{i}", links[i], links[i + 1], "prismatic", axis=AXES[i], xyz=at if i == 0 else "0 0 0")
        for i in range(3)
    ]


ROBOT = wbik.Robot.from_string(
    URDF := urdf("base a_x a_y a b_x b_y b", *gantry("a", "-0.3 0 0.5"), *gantry("b", "0.3 0 0.5"))
)
JUDGE = Judge(ROBOT, URDF)
SHAPES = wbik.CollisionShapes({link: np.array([[0, 0, 0, 0, 0, 0, RADIUS]]) for link in "ab"})


def places(path, link):
    return np.array([JUDGE.pose(q, link)[:3, 3] for q in path])


def gaps(path):
    return np.linalg.norm(places(path, "a") - places(path, "b"), axis=1) - 2 * RADIUS


def make(targets, **options):
    collision = wbik.SelfCollision(margin=MARGIN, shapes=SHAPES)
    tasks = [wbik.PositionTask(link, target=target) for link, target in zip("ab", targets, strict=True)]
    return wbik.Solver(ROBOT, tasks, constraints=[collision], **options), collision


def follow(solver, q=None, ticks=400, each=lambda tick: None):
    path = [ROBOT.configuration() if q is None else q]
    for tick in range(ticks):
        each(tick)
        step = solver.step(path[-1])
        assert step.status != "failed"
        path.append(step.q)
    return np.array(path)


@pytest.mark.parametrize("limits", [{}, {"max_acceleration": 5.0}], ids=["sudden", "accelerated"])
def test_an_approach_slows_to_the_margin(backend, limits):
    solver, collision = make([(0, 0, 0.5)] * 2, **backend, **limits)
    path = follow(solver)
    assert gaps(path).min() >= MARGIN - 1e-4
    assert gaps(path)[-1] == pytest.approx(MARGIN, abs=5e-4)
    assert np.abs(np.diff(gaps(path)))[gaps(path)[1:] < MARGIN + 0.002].max() / solver.dt < 0.06
    assert collision.clearance(path[-1]) == (pytest.approx(gaps(path)[-1]), ("a", "b"), MARGIN)


def test_a_start_inside_backs_out_and_the_status_names_the_conflict():
    q = ROBOT.configuration({"a0": 0.3, "b0": -0.3 + 2 * RADIUS - 0.005})
    solver, _ = make([(0, 0, 0.5)] * 2)
    solver.add(wbik.PositionTask("a", name="contrary", target=(0, 0.4, 0.5)))
    solver.add(wbik.PositionTask("b", name="also", target=(0, 0.4, 0.5)))
    path = follow(solver, q, 800)
    assert gaps(path).min() == gaps(path)[0] == pytest.approx(-0.005)
    assert gaps(path)[-1] >= MARGIN - 5e-4
    assert np.diff(gaps(path)).max() / solver.dt < 0.25
    assert solver.step(path[-1]).message == "out of reach: a, b, contrary, also"


def test_squeezed_between_obstacles_it_still_steps():
    solver, collision = make([(-0.3, 0, 0.5), None])
    collision.add("floor", wbik.Box((9, 9, 1), pose=(0, 0, -0.04)))
    collision.add("ceiling", wbik.Box((9, 9, 1), pose=(0, 0, 1.04)))
    path = follow(solver)
    assert np.abs(path).max() < 1e-3
    assert "collision" in solver.step(path[-1]).out_of_reach


@pytest.mark.parametrize(
    "obstacle",
    [
        wbik.Sphere(0.1, pose=(-0.3, 0, 0.1)),
        wbik.Capsule(0.1, 2, pose=(-0.3, 0, 0.1, 0.5**0.5, 0, 0, 0.5**0.5)),
        wbik.Box((0.5, 0.5, 0.2), pose=(-0.3, 0, 0.1)),
        wbik.Ground(pose=(0, 0, 0.2)),
    ],
    ids=lambda obstacle: type(obstacle).__name__,
)
def test_an_obstacle_is_added_moved_and_removed_while_running(obstacle):
    solver, collision = make([None, None])
    q = follow(solver, ticks=5)[-1]
    collision.add("top at 0.2", obstacle)
    solver.tasks["a"].target = (-0.3, 0, 0)
    path = follow(solver, q)
    assert places(path, "a")[:, 2].min() == pytest.approx(0.2 + RADIUS + MARGIN, abs=2e-4)
    collision.move("top at 0.2", wbik.make_pose((0, 0, -0.1)) @ obstacle.pose)
    path = follow(solver, path[-1])
    assert places(path, "a")[:, 2].min() == pytest.approx(0.1 + RADIUS + MARGIN, abs=2e-4)
    collision.remove("top at 0.2")
    assert places(follow(solver, path[-1]), "a")[-1, 2] == pytest.approx(0, abs=1e-4)


def test_a_moving_obstacle_pushes_a_link_away():
    solver, collision = make([None, None])
    collision.add("wall", wbik.Box((2, 1, 2), pose=(0, -0.7, 0)))
    path = follow(solver, ticks=800, each=lambda tick: collision.move("wall", (0, -0.7 + 0.1 * tick * solver.dt, 0)))
    assert (places(path, "a")[:, 1] - RADIUS - (-0.2 + 0.1 * solver.dt * np.arange(801))).min() > MARGIN / 2


def test_a_held_object_keeps_clear_of_links_and_obstacles():
    solver, collision = make([(0.3, 0, 0.5), None])
    solver.tasks["a"].priority = 1
    collision.add("rod", wbik.Capsule(0.01, 0.4, pose=(0.2, 0, 0), attached_to="a"))
    path = follow(solver)
    assert places(path, "a")[:, 0].max() == pytest.approx(0.3 - RADIUS - MARGIN - 0.01 - 0.2, abs=2e-4)
    collision.add("ground", wbik.Ground())
    solver.tasks["a"].target = (-0.3, 0, 0)
    assert places(follow(solver, path[-1]), "a")[:, 2].min() == pytest.approx(0.21 + MARGIN, abs=2e-4)


def test_random_goals_and_obstacles_never_cut_the_margin():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        solver, collision = make([None, None], max_acceleration=rng.choice([5.0, np.inf]))
        centers = rng.uniform((-0.15, -0.3, 0.2), (0.15, 0.3, 0.8), (4, 3))
        for index, center in enumerate(centers):
            collision.add(str(index), wbik.Sphere(0.05, pose=center))

        def wander(tick, rng=rng, solver=solver):
            for task in solver.tasks.values() if tick % 60 == 0 else ():
                task.target = rng.uniform((-0.4, -0.3, 0.2), (0.4, 0.3, 0.8))

        path = follow(solver, ticks=240, each=wander)
        points = np.vstack([places(path, "a"), places(path, "b")])
        assert min(gaps(path).min(), np.linalg.norm(points[:, None] - centers, axis=2).min() - 0.1) > MARGIN - 1e-3


def test_collision_rows_are_the_gradient_of_the_distance(panda, ready):
    """The least step that backs out of a margin runs along the gradient."""
    collision, h = wbik.SelfCollision(pairs=[], shapes=wbik.CollisionShapes({"panda_hand": SHAPES.capsules["a"]})), 1e-6
    hand = Judge(panda).pose(ready, "panda_hand")[:3, 3]
    collision.add("ball", wbik.Sphere(0.05, pose=hand + 0.115 * np.array([0.6, 0.48, 0.64])))
    step = wbik.Solver(panda, constraints=[collision]).step(ready).velocity
    slope = np.array([collision.clearance(ready + h * v).distance for v in np.eye(8)]) - collision.clearance(ready)[0]
    np.testing.assert_allclose(step / np.linalg.norm(step), slope / np.linalg.norm(slope), atol=1e-3)


def test_pairs_come_from_the_srdf_or_from_sampling(panda, g1, standing):
    from_srdf = wbik.SelfCollision().bind(panda).pairs
    assert from_srdf.watched
    assert not set(map(frozenset, from_srdf.watched)) & set(panda.disabled_pairs)
    sampled = wbik.SelfCollision().bind(g1, standing)
    pairs = sampled.pairs
    assert ("left_hip_yaw_link", "left_knee_link") in pairs.left_out["adjacent"]
    assert ("left_rubber_hand", "right_rubber_hand") in pairs.watched
    assert pairs.left_out["never near"]
    for (a, b), margin in pairs.smaller_margins.items():
        assert margin < 0.02
        assert any(note.startswith(f"{a} and {b} are near at rest") for note in sampled.notes())
    assert pairs.smaller_margins


@pytest.mark.parametrize(
    "bad",
    [
        lambda: wbik.Sphere(-1),
        lambda: wbik.Sphere(1, pose=(0, np.nan, 0)),
        lambda: wbik.Box((1, 2)),
        lambda: wbik.Ground(attached_to="a"),
        lambda: wbik.SelfCollision(margin=np.nan),
        lambda: wbik.SelfCollision(shapes=SHAPES, pairs=[("a", "c")]).bind(ROBOT),
        lambda: wbik.SelfCollision(shapes=SHAPES).bind(ROBOT).add("cup", wbik.Sphere(1, attached_to="c")),
        lambda: wbik.SelfCollision().remove("absent"),
    ],
)
def test_bad_input_is_refused(bad):
    with pytest.raises(wbik.WbikError):
        bad()
