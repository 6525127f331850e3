"""The IK server follows MoveIt's planning scene. coal judges the answers, and none of this needs moveit_msgs."""

import math

import coal
import numpy as np
import pytest
import trimesh
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

import wbik_core as wbik
from wbik_core.config.schema import MODEL, Config
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import inverse, make_pose
from wbik_ros.bags.definitions import decode_cdr
from wbik_ros.conversions import pose_matrix
from wbik_ros.ik_server.limits import RequestLimits, WouldWaitError
from wbik_ros.ik_server.move_group import MoveItError, PositionIKQuery, RobotStateFields, compute_fk, compute_ik
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.messages import pose_message
from wbik_ros.scene.updates import read_scene, read_state
from wbik_tests import scene_messages as m
from wbik_tests.bags import transforms
from wbik_tests.scene_messages import APPEND, HERE, MOVE, REMOVE, attached, box, collision_object, sphere

PANDA = wbik.Robot.from_urdf("panda")
JUDGE, MARGIN = Judge(PANDA), 0.02
READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02])
JOINTS = dict(zip(PANDA.joint_names, READY.tolist(), strict=True))
GRIPPER = ["panda_link7", "panda_hand", "panda_leftfinger", "panda_rightfinger"]
MOVING = [f"panda_link{number}" for number in range(1, 7)] + GRIPPER
GOAL = make_pose((0.45, 0.1, 0.4), (1, 0, 0, 0))
RING = trimesh.creation.annulus(0.12, 0.14, 0.1, sections=12)


class Server:
    """The server's logic, with messages passed through their wire format."""

    constraints = {}  # the pairs are chosen once

    def __init__(self, **frames):
        def lookup(frame):
            if frame not in frames:
                raise wbik.WbikError(f"TF has no frame {frame!r}")
            return frames[frame]

        self.frames, self.scene = frames, PlanningScene(PANDA, Config({}, MODEL), lookup)
        self.scene.collisions._constraints = self.constraints
        self.scene.update_joints(JointState(name=list(JOINTS), position=READY.tolist()))

    def send(self, *objects, **fields):
        message = m.scene(*objects, **fields)
        return self.scene.update_scene(read_scene(decode_cdr(m.serialized(message), message.__msgtype__)[0]))

    def ask(self, goal=GOAL, link="panda_hand", state=None, frame="", avoid=True):
        query = PositionIKQuery(
            group_name="arm",
            ik_link_name=link,
            pose_stamped=PoseStamped(header=Header(frame_id=frame), pose=pose_message(goal)),
            state=RobotStateFields(objects=read_state(state or m.robot_state())),
            avoid_collisions=avoid,
            timeout=Duration(nanosec=150_000_000),
        )
        joints = compute_ik(self.scene.snapshot(), RequestLimits(), query, "").joint_state
        return np.array(joints.position[: PANDA.nq])

    def refusal(self, **request):
        with pytest.raises(MoveItError) as caught:
            self.ask(**request)
        return caught.value.code, str(caught.value)

    def check(self, q=READY):
        return self.scene.collisions.prepare(q, self.scene.poses_at(q))

    def poses(self):
        return {name: obstacle.pose for name, obstacle in self.check().collision.obstacles.items()}


def random_pose(rng, low, high):
    return make_pose(rng.uniform(low, high, 3), Rotation.random(random_state=rng).as_quat())


def assert_poses(found, **expected):
    assert sorted(name.partition("/")[2] for name in found) == sorted(expected)
    for name, pose in found.items():
        np.testing.assert_allclose(pose, expected[name.partition("/")[2]], atol=1e-9)


def test_answers_keep_clear_of_random_scenes_of_every_shape(tmp_path):
    rng, server, solved, bitten = np.random.default_rng(1), Server(), 0, 0
    full, binary, centers, sizes = m.scanned(tmp_path, rng)
    cube = trimesh.creation.box((0.1, 0.2, 0.1))
    solids = [box(0.1, 0.2, 0.05), sphere(0.06), m.cylinder(0.3, 0.04), m.cone(0.25, 0.08)]
    solids += [m.mesh(RING.vertices, RING.faces), m.mesh(cube.vertices, cube.faces)]
    for trial in range(6):
        objects, truth = [], []
        for index in range(3):
            at, poses = (
                random_pose(rng, (-0.5, -0.6, 0.2), (0.6, 0.6, 0.8)),
                [random_pose(rng, -0.1, 0.1) for _ in "ab"],
            )
            at[:2, 3] *= max(1, 0.5 / np.linalg.norm(at[:2, 3]))
            chosen, frame = [solids[(2 * index + k) % 6] for k in range(2)], rng.choice(["world", "panda_link3"])
            given = at if frame == "world" else inverse(JUDGE.pose(READY, frame)) @ at
            objects.append(collision_object(f"o{index}", *chosen, at=given, poses=poses, frame=str(frame)))
            truth += [(solid.geometry, at @ pose) for solid, pose in zip(chosen, poses, strict=True)]
        wall, origin = m.plane(*(-1) ** trial * np.array([2.0, 0.2, 0.0, 1.1])), make_pose((0.1, 0, 0), (0, 0, 0.1, 1))
        truth.append((wall.geometry, HERE))
        tree = m.octomap(binary if trial % 2 else full, 0.04, bool(trial % 2), origin) if trial < 2 else None
        if tree:
            truth += [(coal.Box(*[s] * 3), origin @ make_pose(c)) for c, s in zip(centers, sizes, strict=True)]
        held, grip = solids[trial], make_pose((0, 0, 0.28))
        objects.append(attached("panda_hand", collision_object("held", held, at=grip, frame="panda_hand"), GRIPPER))
        assert not server.send(*objects, collision_object("wall", wall), is_diff=False, tree=tree)

        def gap(q, truth=truth, held=held, grip=grip):
            at = JUDGE.pose(q, "panda_hand") @ grip
            own = m.link_distance(JUDGE, q, ["panda_link0", *MOVING[:6]], held.geometry, at)
            to_held = min(m.distance(held.geometry, at, *each) for each in truth)
            return min(own, to_held, *(m.link_distance(JUDGE, q, MOVING, *each) for each in truth))

        seeds = (JUDGE.random_configuration(rng) for _ in range(1000))  # one at which nothing rests on anything
        seed = next(q for q in seeds if server.check(q).clearance(q).distance > MARGIN)
        server.scene.update_joints(JointState(name=list(JOINTS), position=seed.tolist()))
        for _ in range(6):
            goal = JUDGE.pose(JUDGE.random_configuration(rng), "panda_hand")
            try:
                q = server.ask(goal)
            except MoveItError:
                bitten += 1
                continue
            assert max(pose_error(JUDGE.pose(q, "panda_hand"), goal)) < 1e-4
            assert gap(q) > MARGIN - 1e-3
            solved += 1
        server.scene.update_joints(JointState(name=list(JOINTS), position=READY.tolist()))
    assert solved >= 6
    assert bitten >= 6


def test_objects_are_added_moved_appended_and_removed():
    rng = np.random.default_rng(2)
    a, b, c, camera = (random_pose(rng, 1, 2) for _ in range(4))
    server, ball = Server(camera=camera), sphere(0.05)
    server.send(collision_object("lone", ball, poses=[a]), collision_object("posed", ball, at=a, poses=[b]))
    assert_poses(server.poses(), lone=a, posed=a @ b)
    server.send(*(collision_object(name, at=c, operation=MOVE, frame="/camera") for name in ("lone", "posed")))
    assert_poses(server.poses(), lone=camera @ c, posed=camera @ c @ b)
    server.send(collision_object("posed", at=b, poses=[c], operation=MOVE, frame="lone"))
    server.send(collision_object("lone", ball, poses=[a], operation=APPEND, subframes={"top": b}))
    assert_poses(server.poses(), **{"lone[0]": camera @ c, "lone[1]": a, "posed": camera @ c @ b @ c})
    server.send(collision_object("posed", ball, frame="lone/top"), collision_object("lone", operation=REMOVE))
    assert_poses(server.poses(), posed=b)

    bad = [collision_object("nobody", operation=operation) for operation in (REMOVE, MOVE, 0, 7)]
    bad += [collision_object("<octomap>", ball), collision_object("posed", poses=[a, b], operation=MOVE)]
    assert len(server.send(*bad, collision_object("good", ball, at=a), tree=m.octomap(b"\1\0", 0.1, True))) == 6
    assert_poses(server.poses(), posed=b, good=a, **{"<octomap>": HERE})
    server.send(collision_object("", operation=REMOVE))
    assert list(server.poses()) == ["scene/<octomap>"]
    server.send(collision_object("good", ball, at=a), tree=m.octomap(b"", 0, False, kind="cleared"))
    before = dict(server.check().collision.obstacles)
    server.send(collision_object("good", ball, at=a), is_diff=False)
    assert dict(server.check().collision.obstacles) == before
    assert list(before) == ["scene/good"]
    server.send(is_diff=False)
    assert not server.poses()


def test_objects_stay_in_the_planning_frame_while_the_robot_moves_in_it():
    server, at, shelf = Server(), make_pose((1, 2, 3)), make_pose((0, 0, 1), (0, 0, 1, 1))
    fixed = [transforms(0, name, "odom", pose).transforms[0] for name, pose in (("odom", HERE), ("shelf", shelf))]
    objects = [collision_object(name, sphere(0.1), at=at, frame=name[2:]) for name in ("a_odom", "a_shelf")]
    assert not server.send(*objects, is_diff=False, fixed_frame_transforms=fixed)
    assert server.refusal()[0] == -21
    for x in (0.0, 5.0):
        odom = server.frames["odom"] = make_pose((x, 0, 0))
        assert_poses(server.poses(), a_odom=odom @ at, a_shelf=odom @ shelf @ at)


def test_attaching_takes_an_object_out_of_the_world_and_detaching_puts_it_back():
    server, there = Server(), READY + np.array([0.5] * 7 + [0])
    hand, grip, tip = JUDGE.pose(there, "panda_hand"), make_pose((0, 0, 0.2)), make_pose((0, 0.01, 0.1), (1, 0, 0, 1))
    server.send(collision_object("rod", box(0.02, 0.02, 0.2), at=hand @ grip, subframes={"tip": tip}))
    take = attached("panda_hand", collision_object("rod"), GRIPPER)
    server.send(robot_state=m.robot_state(take, joints=dict(zip(JOINTS, there, strict=True))))
    assert list(server.poses()) == ["attached/rod"]
    assert_poses(server.poses(), rod=grip)
    q = server.ask(link="rod/tip", goal=(goal := make_pose((0.5, 0, 0.2), (1, 0, 0, 0)) @ tip))
    assert max(pose_error(JUDGE.pose(q, "panda_hand") @ grip @ tip, goal)) < 1e-4
    (found,) = compute_fk(server.scene, "", ["rod/tip"], RobotStateFields()).poses
    np.testing.assert_allclose(pose_matrix(found.pose), JUDGE.pose(READY, "panda_hand") @ grip @ tip, atol=1e-9)

    server.send(collision_object("table", box(0.3, 0.3, 0.02), at=GOAL @ make_pose((0, 0, 0.25))))
    assert "attached/rod" in server.refusal()[1]
    server.ask(state=m.robot_state(is_diff=False, joints=JOINTS))  # such a state holds only what it lists
    server.ask(state=m.robot_state(attached("", collision_object("rod", operation=REMOVE))))
    server.refusal(state=m.robot_state(is_diff=False))

    assert server.send(attached("panda_link3", collision_object("rod", operation=REMOVE)))
    assert not server.send(
        attached("", collision_object("", operation=REMOVE)), collision_object("table", operation=REMOVE)
    )
    assert list(server.poses()) == ["scene/rod"]
    assert_poses(server.poses(), rod=JUDGE.pose(READY, "panda_hand") @ grip)
    q = server.ask(goal=make_pose((0, 0.2, -0.2)), frame="rod")
    assert max(pose_error(JUDGE.pose(q, "panda_hand"), JUDGE.pose(READY, "panda_hand") @ make_pose((0, 0.2, 0)))) < 1e-4


def test_a_request_s_attached_object_counts_for_that_request_only():
    server = Server()
    server.send(collision_object("table", box(0.3, 0.3, 0.02), at=GOAL @ make_pose((0, 0, 0.25))))
    rod = collision_object("rod", m.cylinder(0.2, 0.01), poses=[make_pose((0, 0, 0.2))], frame="panda_hand")
    code, text = server.refusal(state=m.robot_state(attached("panda_hand", rod, GRIPPER)))
    assert code == -31
    assert "attached/rod" in text
    server.ask(state=m.robot_state(attached("panda_hand", rod)), avoid=False)
    server.ask()
    for held in (attached("elbow", rod), attached("panda_hand", collision_object("shapeless"))):
        assert server.refusal(state=m.robot_state(held))[0] == -17


def test_only_its_touch_links_may_touch_an_attached_object():
    server, into_hand = Server(), inverse(JUDGE.pose(READY, "panda_link2")) @ JUDGE.pose(READY, "panda_hand")
    camera = collision_object("camera", sphere(0.02), at=into_hand, frame="panda_link2")
    server.send(attached("panda_link2", camera))
    assert server.check().clearance(READY).distance < 0
    server.send(attached("panda_link2", camera, ["panda_link5", "panda_link6", *GRIPPER]))
    assert server.check().clearance(READY).distance > MARGIN


def test_the_matrix_and_its_defaults_decide_what_may_touch():
    server, ball = Server(), collision_object("ball", sphere(0.03), at=GOAL)
    names, touching = ["ball", *MOVING], [("ball", link) for link in MOVING]
    disabled = [tuple(pair) for pair in PANDA.disabled_pairs]
    server.send(ball)
    for given, allowed in [
        (m.matrix(names, touching + disabled), True),
        (m.matrix(names, touching[:-3] + disabled), False),
        (m.matrix(["ball"], ball=True), True),
        (m.matrix(["ball"], ball=True, panda_hand=False), False),
        (m.matrix(["ball", "panda_hand"], [("ball", "panda_hand")], ball=True, panda_hand=False), True),
        (m.matrix(["ball", "panda_hand"], ball=True), False),
        (m.matrix(GRIPPER, disabled, **dict.fromkeys(MOVING, True)), True),
        (m.matrix(names, touching + disabled), True),
    ]:
        assert not server.send(allowed_collision_matrix=given)
        server.send()  # a diff with no matrix keeps it
        assert server.ask() is not None if allowed else "scene/ball" in server.refusal()[1]
    server.send(collision_object("ball", operation=REMOVE), ball)  # its entries go with it
    server.refusal()


def test_the_matrix_turns_pairs_of_links_off_and_on():
    server, folded = Server(), np.array([0, 0.3, 0, -3.0, 0, 1.2, 0.785, 0.02])
    assert server.check().clearance(folded).distance < 0
    every = [(a, b) for a in PANDA.link_names for b in PANDA.link_names]
    server.send(allowed_collision_matrix=m.matrix(PANDA.link_names, every))
    assert server.check().clearance(folded).distance == math.inf
    pair = frozenset(("panda_link1", "panda_link4"))
    assert pair in PANDA.disabled_pairs
    server.send(allowed_collision_matrix=m.matrix(PANDA.link_names, [each for each in every if set(each) != pair]))
    assert set(server.check().clearance(folded).pair) == pair


def test_padding_and_scale_add_to_a_link_s_margin_against_the_world():
    server, ball, at = Server(), sphere(0.03), GOAL @ make_pose((0.15, 0, 0.05))
    server.send(collision_object("ball", ball, at=at))
    room = m.link_distance(JUDGE, server.ask(), ["panda_hand"], ball.geometry, at) - MARGIN
    for padding, scale, fits in (
        (room + 0.001, 1.0, False),
        (room - 0.025, 1.0, True),
        (0.0, 2.5, False),
        (0, 1, True),
    ):
        server.send(
            link_padding=[m.new("moveit_msgs/LinkPadding", link_name="panda_hand", padding=padding)],
            link_scale=[m.new("moveit_msgs/LinkScale", link_name="panda_hand", scale=scale)],
        )
        assert server.ask() is not None if fits else "panda_hand and scene/ball" in server.refusal()[1]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (collision_object("it", sphere(0.1), frame="moon"), "moon"),
        (collision_object("it", m.Solid(m.new("shape_msgs/SolidPrimitive", type=1, dimensions=[1]), None)), "size"),
        (collision_object("it", m.Solid(m.new("shape_msgs/SolidPrimitive", type=5), None)), "prism"),
        (collision_object("it", m.Solid(m.new("shape_msgs/Mesh"), None)), "faces"),
        (collision_object("it", m.Solid(m.new("shape_msgs/Plane", coef=[0, 0, 0, 1]), None)), "normal"),
        (collision_object("it", m.cylinder(math.nan, 1.0)), "finite"),
        (collision_object("it", sphere(0.1), at=np.where(np.eye(4, k=3), math.inf, HERE)), "finite"),
    ],
)
def test_nothing_is_called_clear_while_an_object_cannot_be_checked(bad, cause):
    server = Server()
    server.send(bad)
    code, text = server.refusal()
    assert code == -22
    assert "'it'" in text
    assert cause in text
    server.ask(avoid=False)
    server.send(collision_object("it", operation=REMOVE))
    server.ask()


def test_a_new_mesh_is_left_to_a_worker_and_a_request_keeps_the_scene_that_it_arrived_to():
    server = Server()
    server.check()
    server.send(collision_object("ring", m.mesh(1.01 * RING.vertices, RING.faces), at=make_pose((2, 0, 0))))
    hurried, patient = server.scene.snapshot(may_wait=False), server.scene.snapshot()
    server.send(is_diff=False)
    with pytest.raises(WouldWaitError):
        hurried.collisions.prepare(READY, hurried.poses_at(READY))
    for scene in (patient, hurried):
        assert list(scene.collisions.prepare(READY, scene.poses_at(READY)).collision.obstacles) == ["scene/ring"]


def test_a_long_untidy_stream_leaves_every_object_where_a_plain_account_has_it():
    rng, server, ball, names = np.random.default_rng(3), Server(), sphere(0.02), ["a", "b", "c", "d/e"]
    world, held, q = {}, {}, READY  # a pose; a link and a pose in it

    def detach(name):
        link, pose = held.pop(name)
        world.setdefault(name, JUDGE.pose(q, link) @ pose)

    for _ in range(400):
        name, link, at = rng.choice(names).item(), rng.choice(MOVING).item(), random_pose(rng, -1, 1)
        in_world, action = JUDGE.pose(q, link) @ at, rng.integers(8)
        if action == 0:
            server.send(collision_object(name, ball, at=at, frame=link))
            world[name] = in_world
        elif action == 1:
            assert bool(server.send(collision_object(name, at=at, frame=link, operation=MOVE))) != (name in world)
            world |= {name: in_world} if name in world else {}
        elif action == 2:
            assert bool(server.send(collision_object(name, operation=REMOVE))) == (world.pop(name, None) is None)
        elif action == 3:
            assert bool(server.send(attached(link, collision_object(name)))) != (name in world)
            held |= {name: (link, inverse(JUDGE.pose(q, link)) @ world.pop(name))} if name in world else {}
        elif action == 4:
            server.send(attached(link, collision_object(name, ball, poses=[in_world])))
            held[name] = link, at
            world.pop(name, None)
        elif action == 5:
            name = rng.choice([name, ""]).item()
            server.send(attached("" if name else link, collision_object(name, operation=REMOVE)))
            for each in [each for each in held if each == name or (not name and held[each][0] == link)]:
                detach(each)
        elif action == 6:
            q = JUDGE.random_configuration(rng)
            server.scene.update_joints(JointState(name=list(JOINTS), position=q.tolist()))
        elif rng.random() < 0.2:
            server.send(is_diff=False, robot_state=m.robot_state(is_diff=False, joints={"panda_joint1": q[0]}))
            world, held = {}, {}
        expected = {f"scene/{name}": (None, pose) for name, pose in world.items()}
        expected |= {f"attached/{name}": each for name, each in held.items()}
        found = server.check(q).collision.obstacles
        assert {name: each.attached_to for name, each in found.items()} == {k: v[0] for k, v in expected.items()}
        for name, each in found.items():
            np.testing.assert_allclose(each.pose, expected[name][1], atol=1e-9)
