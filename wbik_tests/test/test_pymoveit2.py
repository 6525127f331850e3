"""pymoveit2, a client written for move_group, against the IK server under move_group's names."""

import threading
from dataclasses import replace

import numpy as np
import trimesh
from sensor_msgs.msg import JointState

import wbik_core as wbik
from wbik_bringup.plan import plan_ik_server
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.testing import Judge, pose_error
from wbik_ros.conversions import pose_matrix
from wbik_tests.needs import needs

PANDA = wbik.Robot.from_urdf("panda")
READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]
AT, DOWN, UPRIGHT = (0.45, 0.1, 0.4), (1.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)


@needs("moveit_msgs", "control_msgs")
def test_its_kinematics_and_its_scene_calls(graph):
    from pymoveit2 import MoveIt2

    def call(method, *arguments, **options):
        """Its calls block until another thread spins."""
        results = []
        thread = threading.Thread(target=lambda: results.append(method(*arguments, **options)))
        thread.start()
        graph.until(lambda: not thread.is_alive())
        return results[0]

    def solves(position=AT):
        state = call(client.compute_ik, position, DOWN, "panda_hand", timeout_sec=60.0)
        if state:
            reached = judge.pose(np.array(state.position[: PANDA.nq]), "panda_hand")
            assert max(pose_error(reached, wbik.make_pose(position, DOWN))) < 1e-4
        return state is not None

    def applied(method, *arguments):
        future = call(method, *arguments, timeout_sec=60.0)
        graph.until(future.done)
        return future.result().success

    def held():
        assert call(client.update_planning_scene, 60.0)
        return [each.object.id for each in client.planning_scene.robot_state.attached_collision_objects]

    warm_up_queries()
    judge, server = Judge(PANDA), plan_ik_server({"urdf": "panda"}, move_group_names=True)
    graph.run(replace(server, parameters=server.parameters | {"default_timeout": 0.2}))
    client = MoveIt2(graph.node, PANDA.joint_names[:7], "panda_link0", "panda_hand", "arm")
    graph.until(lambda: "/compute_fk" in dict(graph.node.get_service_names_and_types()))
    found = call(client.compute_fk, READY, timeout_sec=60.0)
    assert max(pose_error(pose_matrix(found.pose), judge.pose(np.array([*READY, 0.0]), "panda_hand"))) < 1e-9
    assert solves()
    assert not solves((2.0, 0.0, 0.0))
    graph.publisher(JointState, "joint_states").publish(JointState(name=PANDA.joint_names[:7], position=READY))
    graph.until(lambda: client.joint_state)

    place = {"position": AT, "quat_xyzw": UPRIGHT}
    for add in (
        lambda: client.add_collision_box("it", (0.1, 0.1, 0.1), **place),
        lambda: client.add_collision_sphere("it", 0.05, **place),
        lambda: client.add_collision_cylinder("it", 0.1, 0.05, **place),
        lambda: client.add_collision_cone("it", 0.1, 0.05, **place),
        lambda: client.add_collision_mesh(None, "it", mesh=trimesh.creation.annulus(0.04, 0.08, 0.05), **place),
    ):
        client.remove_collision_object("it")
        graph.until(solves)
        add()
        graph.until(lambda: not solves())
    assert applied(client.allow_collisions, "it", True)
    assert solves()
    assert applied(client.allow_collisions, "it", False)
    assert not solves()
    client.move_collision("it", (0.31, 0.0, 0.35), UPRIGHT)
    graph.until(lambda: solves((0.45, 0.3, 0.5)) and not solves((0.31, 0.0, 0.35)))

    client.attach_collision_object("it")
    graph.until(lambda: held() == ["it"])
    assert solves((0.31, 0.0, 0.35))
    client.detach_collision_object("it")
    graph.until(lambda: not held())
    assert not solves((0.31, 0.0, 0.35))
    assert applied(client.clear_all_collision_objects)
    assert solves((0.31, 0.0, 0.35))
