"""The controller follows a planning scene, and both nodes get it from move_group or from its clients' topics."""

import signal

import numpy as np
import pytest
import trimesh
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message, serialize_message

import wbik_core as wbik
from wbik_bringup.plan import NodePlan
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.testing import Judge
from wbik_core.transforms import make_pose
from wbik_msgs.msg import Obstacle, ObstacleArray
from wbik_ros.bags.definitions import decode_cdr, typestore
from wbik_ros.bags.scene_types import SCENE_TYPES
from wbik_ros.cdr.types import PLANNING_SCENE
from wbik_ros.description import LATCHED
from wbik_ros.inputs import inputs_of
from wbik_ros.messages import pose_message
from wbik_ros.replay.run import replay
from wbik_ros.replay.testing import assert_replay
from wbik_ros.scene.follower import SceneFollower, ShapePreparer
from wbik_ros.scene.updates import read_scene
from wbik_tests import scene_messages as m
from wbik_tests.bags import START, joint_state, pose_goal, shipped, trajectory, transforms, write_bag
from wbik_tests.graph import Rig
from wbik_tests.needs import needs
from wbik_tests.scene_messages import REMOVE, attached, collision_object

FOLLOWING = {"collision.planning_scene": True, "planner.enabled": False, "rate": 100}
GRIPPER = ["panda_link7", "panda_hand", "panda_leftfinger", "panda_rightfinger"]
GOAL = make_pose((0.45, 0.0, 0.25), (1, 0, 0, 0))
DRUM, UNDER = m.cylinder(0.1, 0.2), make_pose((0.45, 0.0, 0.15))
ROD, GRIP = m.box(0.02, 0.02, 0.1), make_pose((0, 0, 0.15))
TOPIC = "/monitored_planning_scene"


def whole_scene(frame="panda_link0"):
    rod = attached("panda_hand", collision_object("rod", ROD, at=GRIP, frame="panda_hand"), GRIPPER)
    return m.scene(collision_object("drum", DRUM, at=UNDER, frame=frame), rod, is_diff=False)


def rod_to_drum(judge, q):
    return m.distance(ROD.geometry, judge.pose(q, "panda_hand") @ GRIP, DRUM.geometry, UNDER)


def as_ros(message, kind):
    return deserialize_message(m.serialized(message), kind)


def test_a_controller_keeps_what_it_holds_off_the_scene_and_its_run_replays(tmp_path):
    values = shipped("panda") | FOLLOWING | {"start_enabled": True}
    controller = build_controller(Config(values))
    robot, entries, path = controller.robot, [], []
    inputs = {entry.topic: entry.handle for entry in inputs_of(controller, SceneFollower(controller))}
    judge, q, first = Judge(robot), controller.solver.rest, whole_scene()
    first.fixed_frame_transforms = transforms(0, "panda_link0", "panda_link0", m.HERE).transforms
    script = {0: first, 200: m.scene(collision_object("drum", operation=REMOVE))}
    for tick in range(300):
        time = START + tick * 10**7
        messages = [(TOPIC[1:], script[tick])] if tick in script else []  # the first comes before any joint is known
        messages += [("joint_states", joint_state(time, robot.joint_names, q)), ("~/goals/hand", pose_goal(time, GOAL))]
        for topic, message in messages[: None if tick else -1]:
            inputs[topic](time * 1e-9, message)
            entries.append(("/" + topic.replace("~", "wbik"), time, message))
        if tick == 100:
            inputs["~/obstacles"](time * 1e-9, ObstacleArray(obstacles=[Obstacle(action=Obstacle.REMOVE_ALL)]))
            entries.append(
                (
                    "/wbik/obstacles",
                    time,
                    m.new("wbik_msgs/ObstacleArray", obstacles=[m.new("wbik_msgs/Obstacle", action=2)]),
                )
            )
        path.append(q := controller.tick(time * 1e-9).positions)
        entries.append(("/arm_controller/joint_trajectory", time, trajectory(robot.joint_names[:7], q[:7].copy())))
    gaps = [rod_to_drum(judge, q) for q in path]
    assert min(gaps[:200]) == pytest.approx(0.02, abs=1e-3)
    assert gaps[-1] < 0
    assert not controller.refused
    bag = write_bag(tmp_path / "bag", entries)
    assert_replay(bag, config=values, expect=bag, tolerance=1e-9)

    with pytest.raises(wbik.InputError, match="moon"):
        inputs[TOPIC[1:]](
            time * 1e-9, m.scene(collision_object("lost", ROD, frame="moon"), collision_object("far", ROD))
        )
    assert set(controller.solver.collision.obstacles) == {"attached/rod", "scene/far"}
    with pytest.raises(wbik.ConfigError, match=r"collision\.enabled"):
        build_controller(Config(values | {"collision.enabled": False}))


def test_a_mesh_is_prepared_in_the_form_that_each_message_needs():
    ring, preparer = trimesh.creation.annulus(0.1, 0.15, 0.1, sections=6), ShapePreparer()
    preparer.prepare(added := read_scene(m.scene(collision_object("ring", m.mesh(ring.vertices, ring.faces)))))
    (shape,) = added.objects[0].object.shapes
    assert (shape.is_quick(held=False), shape.is_quick(held=True)) == (True, False)
    preparer.prepare(read_scene(m.scene(attached("panda_hand", collision_object("ring")))))
    assert shape.is_quick(held=True)


@needs("moveit_msgs")
def test_the_bag_s_definitions_are_those_of_moveit_msgs():
    from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningScene
    from rosidl_runtime_py.utilities import get_message

    for name in SCENE_TYPES:
        assert [field for field, _ in typestore().fielddefs[name][1]] == [
            *get_message(name).get_fields_and_field_types()
        ]
    sparse = PlanningScene()
    sparse.world.collision_objects = [CollisionObject()] * 50
    sparse.robot_state.attached_collision_objects = [AttachedCollisionObject()] * 50
    for message in (PlanningScene(), sparse, as_ros(whole_scene(), PlanningScene)):
        assert as_ros(decode_cdr(serialize_message(message), PLANNING_SCENE)[0], PlanningScene) == message


def offer_scene(graph, scene):
    """What move_group has of a scene: the service, and the topic, which is not latched."""
    from moveit_msgs.msg import PlanningScene
    from moveit_msgs.srv import GetPlanningScene

    response = GetPlanningScene.Response(scene=as_ros(scene, PlanningScene))
    service = graph.node.create_service(GetPlanningScene, "get_planning_scene", lambda *_: response)
    return service, graph.node.create_publisher(PlanningScene, TOPIC, 100)


@needs("moveit_msgs")
def test_a_server_that_starts_after_move_group_gets_the_whole_scene_and_serves_its_clients_without_it(graph):
    from moveit_msgs.msg import CollisionObject
    from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene, GetPositionIK

    def blocked_by():
        request = GetPositionIK.Request()
        fields = request.ik_request
        fields.group_name, fields.ik_link_name, fields.avoid_collisions = "arm", "panda_hand", True
        fields.pose_stamped.pose, fields.timeout = (
            pose_message(GOAL @ make_pose((0, 0, -0.1))),
            Duration(nanosec=2 * 10**8),
        )
        code = graph.call(GetPositionIK, "/wbik_ik_server/compute_ik", request).error_code
        return code.val != 1 and code.message

    warm_up_queries()
    service, publisher = offer_scene(graph, whole_scene())
    graph.run(NodePlan("wbik_ros", "ik_server", [], {"urdf": "panda"}))
    assert "attached/rod" in blocked_by()
    graph.until(publisher.get_subscription_count)
    publisher.publish(m.serialized(whole_scene())[:40])
    publisher.publish(m.serialized(m.scene(collision_object("drum", operation=REMOVE))))
    graph.until(lambda: not blocked_by())

    graph.node.destroy_service(service)
    graph.node.destroy_publisher(publisher)
    objects, lid = graph.publisher(CollisionObject, "collision_object"), collision_object("lid", DRUM, at=UNDER)
    graph.until(lambda: objects.publish(m.serialized(lid)) or "scene/lid" in (blocked_by() or ""))
    scene = graph.call(GetPlanningScene, "/wbik_ik_server/get_planning_scene", GetPlanningScene.Request()).scene
    assert scene.world.collision_objects[0].primitives == as_ros(lid, CollisionObject).primitives
    scene.world.collision_objects = []
    apply = ApplyPlanningScene, "/wbik_ik_server/apply_planning_scene"
    assert graph.call(*apply, ApplyPlanningScene.Request(scene=scene)).success
    assert not blocked_by()

    offer_scene(graph, whole_scene())  # move_group starts again
    graph.until(lambda: "scene/drum" in (blocked_by() or ""))


@needs("moveit_msgs", "tf2_ros")
def test_the_node_follows_move_group_and_its_recording_replays_exactly(graph):
    from tf2_msgs.msg import TFMessage

    graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
        m.serialized(transforms(0, "world", "cell", m.HERE))
    )
    first = whole_scene("cell")
    first.fixed_frame_transforms = transforms(0, "cell", "cell", m.HERE).transforms
    _, publisher = offer_scene(graph, first)
    rig = Rig(graph, "panda", FOLLOWING | {"record": str(bag := graph.folder / "bag")})
    controller, _ = rig.start_controller(), rig.start_sim(rate=100)
    rig.active()
    goals = graph.publisher(PoseStamped, "/wbik/goals/hand")  # best effort, so the first may be lost
    graph.node.create_timer(0.3, lambda: goals.publish(PoseStamped(pose=pose_message(GOAL))))
    rig.status_when(lambda status: "scene/drum" in status.nearest_pair and status.clearance < 0.0205)
    assert min(rod_to_drum(rig.judge, np.r_[q, 0.02]) for q in rig.path("arm_controller")) > 0.019
    publisher.publish(m.serialized(m.scene(collision_object("drum", operation=REMOVE))))
    graph.until(lambda: rod_to_drum(rig.judge, rig.configuration()) < 0)
    controller.send_signal(signal.SIGINT)
    graph.until(lambda: controller.poll() == 0)
    assert_replay(bag, config=rig.file, expect=bag, tolerance=0.0)
    assert not replay(bag, config=rig.file, expect=bag, parameters={"collision.planning_scene": False}).passed
