"""compute_ik and compute_fk with moveit_msgs' own types. No other module imports that package."""

import traceback
from typing import Any

from moveit_msgs.msg import Constraints, MoveItErrorCodes, OrientationConstraint, RobotState
from moveit_msgs.srv import GetPositionFK, GetPositionIK
from rclpy.node import Node

from wbik_ros.ik_server.constraints import JointRange, KinematicConstraint, OrientationTolerance, PositionRegion
from wbik_ros.ik_server.limits import RequestLimits
from wbik_ros.ik_server.move_group import (
    MoveItCode,
    MoveItError,
    PositionIKQuery,
    RobotStateFields,
    compute_fk,
    compute_ik,
)
from wbik_ros.ik_server.planning_scene import PlanningScene


class MoveItServices:
    """Offers compute_ik and compute_fk on a node."""

    def __init__(self, node: Node, scene: PlanningScene, limits: RequestLimits, base_joint: str) -> None:
        self._node, self._scene, self._limits, self._base_joint = node, scene, limits, base_joint
        node.create_service(GetPositionIK, "~/compute_ik", self._compute_ik)
        node.create_service(GetPositionFK, "~/compute_fk", self._compute_fk)

    def _compute_ik(self, request: GetPositionIK.Request, response: GetPositionIK.Response) -> GetPositionIK.Response:
        try:
            state = compute_ik(self._scene, self._limits, _ik_query(request.ik_request), self._base_joint)
        except Exception as error:  # whatever happens, the client gets its answer and the server goes on
            return self._refuse(response, error)
        state.joint_state.header.stamp = self._node.get_clock().now().to_msg()
        response.solution = RobotState(joint_state=state.joint_state, multi_dof_joint_state=state.multi_dof_joint_state)
        response.error_code = MoveItErrorCodes(val=int(MoveItCode.SUCCESS), source="wbik")
        return response

    def _compute_fk(self, request: GetPositionFK.Request, response: GetPositionFK.Response) -> GetPositionFK.Response:
        try:
            found = compute_fk(self._scene, request.header.frame_id, request.fk_link_names, _state(request.robot_state))
        except Exception as error:
            return self._refuse(response, error)
        now = self._node.get_clock().now().to_msg()
        for pose in found.poses:
            pose.header.stamp = now
        response.fk_link_names, response.pose_stamped = found.links, found.poses
        response.error_code = MoveItErrorCodes(val=int(found.code), message=found.message, source="wbik")
        return response

    def _refuse(self, response: Any, error: Exception) -> Any:
        if not isinstance(error, MoveItError):
            self._node.get_logger().error(traceback.format_exc())
        code = error.code if isinstance(error, MoveItError) else MoveItCode.FAILURE
        response.error_code = MoveItErrorCodes(val=int(code), message=str(error), source="wbik")
        return response


def _state(message: RobotState) -> RobotStateFields:
    return RobotStateFields(joint_state=message.joint_state, multi_dof_joint_state=message.multi_dof_joint_state)


def _ik_query(request: Any) -> PositionIKQuery:
    same = ("group_name", "ik_link_name", "pose_stamped", "ik_link_names", "pose_stamped_vector", "timeout")
    others = ["a visibility constraint" for _ in request.constraints.visibility_constraints]
    others += ["a mesh region" for each in request.constraints.position_constraints if each.constraint_region.meshes]
    return PositionIKQuery(
        **{name: getattr(request, name) for name in same},
        state=_state(request.robot_state),
        avoid_collisions=request.avoid_collisions,
        attached_objects=[attached.object.id for attached in request.robot_state.attached_collision_objects],
        constraints=_constraints(request.constraints),
        other_constraints=others,
    )


def _constraints(message: Constraints) -> list[KinematicConstraint]:
    found: list[KinematicConstraint] = [
        JointRange(each.joint_name, each.position, each.tolerance_below, each.tolerance_above)
        for each in message.joint_constraints
    ]
    for each in message.position_constraints:
        shapes, poses = each.constraint_region.primitives, each.constraint_region.primitive_poses
        found.append(PositionRegion(each.link_name, each.header.frame_id, each.target_point_offset, shapes, poses))
    for each in message.orientation_constraints:
        tolerances = each.absolute_x_axis_tolerance, each.absolute_y_axis_tolerance, each.absolute_z_axis_tolerance
        as_vector = each.parameterization == OrientationConstraint.ROTATION_VECTOR
        found.append(
            OrientationTolerance(each.link_name, each.header.frame_id, each.orientation, tolerances, as_vector)
        )
    return found
