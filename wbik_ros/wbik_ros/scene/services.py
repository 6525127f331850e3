"""get_planning_scene and apply_planning_scene, for clients of an IK server that runs without move_group."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, TransformStamped
from moveit_msgs import msg
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rclpy.node import Node
from sensor_msgs.msg import JointState
from shape_msgs.msg import Mesh, MeshTriangle, Plane, SolidPrimitive

from wbik_ros.messages import pose_message, transform_message
from wbik_ros.scene.objects import SceneObject
from wbik_ros.scene.shapes import PRIMITIVES
from wbik_ros.scene.state import SceneState
from wbik_ros.scene.updates import OCTOMAP

GET = "~/get_planning_scene"
TYPES = {kind: number for number, kind in PRIMITIVES.items()}


def offer_scene(node: Node, current: Callable[[], tuple[SceneState, JointState]], take: Callable[[Any], bool]) -> None:
    """Create both services. Every component is sent, whichever are asked for."""
    node.create_service(GetPlanningScene, GET, lambda *_: GetPlanningScene.Response(scene=scene_message(*current())))
    node.create_service(
        ApplyPlanningScene,
        "~/apply_planning_scene",
        lambda request, _: ApplyPlanningScene.Response(success=take(request.scene)),
    )


def scene_message(scene: SceneState, joints: JointState) -> msg.PlanningScene:
    """The whole scene, as move_group writes one."""
    message = msg.PlanningScene(robot_model_name=scene.robot.name, allowed_collision_matrix=_matrix(scene))
    message.robot_state.joint_state = joints
    for name, pose in {**scene.frames, scene.frame: np.eye(4)}.items():
        transform = TransformStamped(child_frame_id=scene.frame, transform=transform_message(pose))
        transform.header.frame_id = name
        message.fixed_frame_transforms.append(transform)
    message.link_padding = [msg.LinkPadding(link_name=k, padding=v) for k, v in scene.rules.padding.items()]
    message.link_scale = [msg.LinkScale(link_name=k, scale=v) for k, v in scene.rules.scale.items()]
    message.robot_state.attached_collision_objects = [
        msg.AttachedCollisionObject(link_name=each.frame, object=_object(each), touch_links=list(each.touch_links))
        for each in scene.attached.values()
    ]
    message.world.collision_objects = [_object(each) for name, each in scene.world.items() if name != OCTOMAP]
    if (found := scene.world.get(OCTOMAP)) and found.shapes:
        (shape,), octomap = found.shapes, message.world.octomap
        octomap.header.frame_id, octomap.origin, tree = found.frame, pose_message(found.pose), octomap.octomap
        tree.id, tree.resolution, tree.binary = shape.kind, float(shape.numbers[0]), bool(shape.numbers[1])
        tree.data.frombytes(shape.data)
    return message


def _matrix(scene: SceneState) -> msg.AllowedCollisionMatrix:
    """With a row for every link, since clients edit the rows that they get. The SRDF fills in those that it lacks."""
    matrix, disabled = scene.matrix, scene.robot.disabled_pairs - scene.rules.checked
    names = list(dict.fromkeys([*scene.robot.link_names, *matrix.names, *matrix.defaults]))
    rows = [[matrix.allows(one, other) or frozenset((one, other)) in disabled for other in names] for one in names]
    return msg.AllowedCollisionMatrix(
        entry_names=names,
        entry_values=[msg.AllowedCollisionEntry(enabled=row) for row in rows],
        default_entry_names=list(matrix.defaults),
        default_entry_values=list(matrix.defaults.values()),
    )


def _object(found: SceneObject) -> msg.CollisionObject:
    message = msg.CollisionObject(id=found.name, pose=pose_message(found.pose), subframe_names=list(found.subframes))
    message.header.frame_id, message.subframe_poses = found.frame, list(map(pose_message, found.subframes.values()))
    for shape, pose in zip(found.shapes, map(pose_message, found.shape_poses), strict=True):
        if shape.kind == "mesh":
            vertices = [Point(x=x, y=y, z=z) for x, y, z in shape.numbers.reshape(-1, 3).tolist()]
            faces = [MeshTriangle(vertex_indices=face) for face in np.frombuffer(shape.data, np.uint32).reshape(-1, 3)]
            message.meshes.append(Mesh(vertices=vertices, triangles=faces))
            message.mesh_poses.append(pose)
        elif shape.kind == "plane":
            message.planes.append(Plane(coef=shape.numbers))
            message.plane_poses.append(pose)
        else:
            message.primitives.append(SolidPrimitive(type=TYPES.get(shape.kind, 0), dimensions=shape.numbers.tolist()))
            message.primitive_poses.append(pose)
    return message
