"""Meshes and point clouds in every solver, and from ROS. coal measures from Panda's real meshes to the obstacle."""

import coal
import numpy as np
import pytest
import trimesh
from test_pose_collision import ELBOW, GOAL, HAND, JUDGE, PANDA, PATIENT, REACHING, READY, answered, ask, new_scene

import wbik_core as wbik
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config
from wbik_msgs.msg import Obstacle, ObstacleArray
from wbik_ros.conversions import obstacle_change
from wbik_ros.inputs import inputs_of
from wbik_ros.messages import pose_message
from wbik_tests.meshes import real_geometry

pytestmark = pytest.mark.filterwarnings("ignore::wbik_core.constraints.self_collision.GeometryWarning")

KEPT, MESH, CLOUD = 0.019, 4, 5
GEOMETRY = [each for objects in real_geometry(JUDGE).values() for each in objects]


def rock(rng, center, size=0.06):
    """Two convex lumps that overlap."""
    lumps = [trimesh.convex.convex_hull(center + rng.uniform(-size, size, (12, 3))) for _ in range(2)]
    return trimesh.util.concatenate(lumps)


def samples(mesh):
    """Points on a mesh, so dense that spheres of 1 cm around them cover it."""
    return trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, 0.012)[0]


def obstacle_of(kind, mesh):
    return wbik.Mesh(mesh.vertices, mesh.faces) if kind == "mesh" else wbik.PointCloud(samples(mesh), 0.01)


def message_of(kind, mesh):
    mesh_numbers = [len(mesh.vertices), *mesh.vertices.flat, *mesh.faces.flat]
    shape, numbers = (MESH, mesh_numbers) if kind == "mesh" else (CLOUD, [0.01, *samples(mesh).flat])
    return Obstacle(name="rock", shape=shape, dimensions=list(map(float, numbers)), pose=pose_message(np.eye(4)))


def distance(path, mesh):
    model, least = coal.BVHModelOBBRSS(), np.inf
    model.beginModel(len(mesh.faces), len(mesh.vertices))
    model.addVertices(np.array(mesh.vertices))
    model.addTriangles(np.array(mesh.faces))
    model.endModel()
    for q in path:
        JUDGE.poses(q, [])
        for each in GEOMETRY:
            pose = JUDGE.data.oMi[each.parentJoint] * each.placement
            placed, options = coal.Transform3s(pose.rotation, pose.translation), coal.DistanceRequest()
            found = coal.distance(each.geometry, placed, model, coal.Transform3s(), options, coal.DistanceResult())
            least = min(least, found)
    return least


@pytest.fixture(scope="module")
def collision():
    return wbik.SelfCollision().bind(PANDA, READY)


@pytest.fixture(params=["mesh", "cloud"])
def kind(request):
    return request.param


def test_a_solver_chasing_random_goals_among_random_rocks_keeps_the_margin(collision, kind):
    rng, nearest = np.random.default_rng(0), []
    for _ in range(3):
        mesh, task = rock(rng, center := rng.uniform((0.5, -0.3, 0.1), (0.6, 0.3, 0.3))), wbik.PositionTask(HAND)
        collision.add("rock", obstacle_of(kind, mesh))
        solver, path = wbik.Solver(PANDA, [task], constraints=[collision], max_acceleration=20.0), [READY]
        for _ in range(3):
            task.target = center + rng.normal(0, 0.08, 3)
            path += [step.q for step in solver.steps(path[-1], 200)]
        nearest.append(distance(path[::6], mesh))
    assert KEPT <= min(nearest) <= max(nearest) < 0.05


def test_queries_move_the_elbow_out_of_a_rock(collision, kind):
    collision.add("rock", obstacle_of(kind, mesh := rock(np.random.default_rng(1), ELBOW)))
    chain = wbik.PoseSolver(PANDA, tip=HAND, constraints=[collision]).solve(GOAL, seed=REACHING, **PATIENT)
    whole = wbik.WholeBodySolver(PANDA, [wbik.FrameTask(HAND, target=GOAL)], constraints=[collision])
    assert distance([REACHING], mesh) < 1e-3
    for result in (chain, whole.solve(seed=REACHING, **PATIENT)):
        assert result
        assert JUDGE.pose(result.q, HAND) == pytest.approx(GOAL, abs=2e-3)
        assert distance([result.q], mesh) >= KEPT


def test_a_plan_goes_round_a_rock(collision, kind):
    start, end = (REACHING + np.eye(8)[0] * turn for turn in (-0.9, 0.9))
    collision.add("rock", obstacle_of(kind, mesh := rock(np.random.default_rng(2), GOAL[:3, 3], 0.1)))
    plan = wbik.PathPlanner(PANDA, constraints=[collision]).plan(start, end, timeout=60.0)
    assert plan
    assert distance([REACHING], mesh) < 1e-3 < KEPT <= distance(plan.q[::5], mesh)


def drive(controller, goal):
    path = [READY]
    for now in np.arange(500) * controller.solver.dt:
        controller.measure_joints(now, PANDA.joint_names, path[-1])
        if len(path) == 5:
            controller.set_goals(now, [wbik.Goal("hand", goal)])
        path += [command.positions] if (command := controller.tick(now)) else []
    return path[::5]


CONFIG = {"urdf": "panda", "start_enabled": True, "collision.enabled": True, "planner.enabled": False}
CONFIG |= {"tasks.hand": {"type": "position", "link": HAND}}


def test_the_controller_and_the_server_take_them_from_messages(kind):
    controller, mesh = build_controller(Config(CONFIG)), rock(np.random.default_rng(3), GOAL[:3, 3])
    topic = next(each for each in inputs_of(controller) if each.topic == "~/obstacles")
    topic.handle(0.0, ObstacleArray(obstacles=[message_of(kind, mesh)]))
    assert KEPT <= distance(drive(controller, GOAL[:3, 3]), mesh) < 0.05
    mesh = rock(np.random.default_rng(1), ELBOW)
    assert distance([answered(ask(new_scene(), obstacles=[message_of(kind, mesh)]))], mesh) >= KEPT


def test_a_parameter_file_names_a_mesh(tmp_path):
    mesh = rock(np.random.default_rng(3), GOAL[:3, 3])
    mesh.copy().apply_scale(1000).export(file := tmp_path / "rock.stl")
    controller = build_controller(
        Config(CONFIG | {"obstacles.rock": {"shape": "mesh", "file": str(file), "scale": 1e-3}})
    )
    assert KEPT <= distance(drive(controller, GOAL[:3, 3]), mesh) < 0.05
    with pytest.raises(wbik.ConfigError, match=r"obstacles\.rock: only a mesh"):
        build_controller(Config(CONFIG | {"obstacles.rock": {"shape": "ground", "file": str(file)}}))


@pytest.mark.parametrize(
    "message",
    [
        Obstacle(name="bad", shape=6),
        Obstacle(name="bad", shape=CLOUD),
        Obstacle(name="bad", shape=CLOUD, dimensions=[0.0, 1.0, 1.0]),
        Obstacle(name="bad", shape=CLOUD, dimensions=[-1.0, 1.0, 1.0, 1.0]),
        Obstacle(name="bad", shape=MESH, dimensions=[np.nan, *[0.0] * 12]),
        Obstacle(name="bad", shape=MESH, dimensions=[3.0, *np.eye(3).flat, 0.0, 1.0, 3.0]),
        message_of("mesh", trimesh.creation.annulus(0.2, 0.3, 0.1)),
    ],
)
def test_a_malformed_or_concave_one_in_a_message_is_refused(message):
    with pytest.raises(wbik.InputError):
        obstacle_change(message, message.header)


def test_a_held_box_is_planned_off_a_table_and_solved_back_on_to_it():
    collision, top = wbik.SelfCollision(), GOAL[2, 3] - 0.23
    in_hand = np.linalg.inv(GOAL) @ wbik.make_pose((GOAL[0, 3], 0, top + 0.06))
    collision.add("table", wbik.Box((0.4, 1, 0.1), pose=(GOAL[0, 3], 0, top - 0.05)))
    collision.add("box", wbik.Box((0.12,) * 3, pose=in_hand, attached_to=HAND))
    plan = wbik.PathPlanner(PANDA, constraints=[collision]).plan(REACHING, READY, timeout=60.0)
    assert plan
    corners = np.c_[trimesh.creation.box((0.12,) * 3).vertices, np.ones(8)].T
    assert min((JUDGE.pose(q, HAND) @ in_hand @ corners)[2].min() for q in plan.q) == pytest.approx(top, abs=5e-4)
    solver = wbik.PoseSolver(PANDA, tip=HAND, constraints=[collision])
    assert solver.solve(wbik.make_pose((0, 0.1, 2e-4)) @ GOAL, seed=REACHING, **PATIENT)
    assert solver.solve(wbik.make_pose((0, 0.1, -0.005)) @ GOAL, seed=REACHING, **PATIENT).cause == "collision"
