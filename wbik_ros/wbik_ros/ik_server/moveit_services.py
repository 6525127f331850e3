"""compute_ik and compute_fk with moveit_msgs' own types."""

from functools import partial
from typing import Any

from moveit_msgs.msg import Constraints, MoveItErrorCodes, OrientationConstraint, RobotState
from moveit_msgs.srv import GetPositionFK, GetPositionIK
from rclpy.clock import Clock

from wbik_ros.ik_server.constraints import JointRange, KinematicConstraint, OrientationTolerance, PositionRegion
from wbik_ros.ik_server.limits import RequestLimits
from wbik_ros.ik_server.move_group import (
    MoveItCode,
    MoveItError,
    PositionIKQuery,
    RobotStateFields,
    compute_fk,
    compute_ik,
    error_code_message,
)
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.scheduler import Service
from wbik_ros.scene.updates import read_state


def moveit_services(clock: Clock, base_joint: str) -> dict[str, tuple[Any, Service]]:
    """compute_ik and compute_fk, for the `Scheduler`."""

    def ik(scene: PlanningScene, limits: RequestLimits, request: GetPositionIK.Request) -> GetPositionIK.Response:
        state = compute_ik(scene, limits, _ik_query(request.ik_request), base_joint)
        state.joint_state.header.stamp = clock.now().to_msg()
        solution = RobotState(joint_state=state.joint_state, multi_dof_joint_state=state.multi_dof_joint_state)
        return GetPositionIK.Response(solution=solution, error_code=_code(MoveItCode.SUCCESS, ""))

    def fk(scene: PlanningScene, _: RequestLimits, request: GetPositionFK.Request) -> GetPositionFK.Response:
        found = compute_fk(scene, request.header.frame_id, request.fk_link_names, _state(request.robot_state))
        now = clock.now().to_msg()
        for pose in found.poses:
            pose.header.stamp = now
        code = _code(found.code, found.message)
        return GetPositionFK.Response(fk_link_names=found.links, pose_stamped=found.poses, error_code=code)

    def solved_or_refused(response: GetPositionIK.Response) -> bool:
        return bool(response.error_code.val != MoveItCode.NO_IK_SOLUTION)

    return {
        "~/compute_ik": (GetPositionIK, Service(ik, partial(_refusal, GetPositionIK), solved_or_refused)),
        "~/compute_fk": (GetPositionFK, Service(fk, partial(_refusal, GetPositionFK), lambda _: True)),
    }


def _code(code: MoveItCode, message: str) -> MoveItErrorCodes:
    return error_code_message(MoveItErrorCodes, code, message)


def _refusal(kind: Any, error: Exception) -> Any:
    code = error.code if isinstance(error, MoveItError) else MoveItCode.FAILURE
    return kind.Response(error_code=_code(code, str(error)))


def _state(message: RobotState) -> RobotStateFields:
    return RobotStateFields(
        joint_state=message.joint_state,
        multi_dof_joint_state=message.multi_dof_joint_state,
        objects=read_state(message),
    )


def _ik_query(request: Any) -> PositionIKQuery:
    same = ("group_name", "ik_link_name", "pose_stamped", "ik_link_names", "pose_stamped_vector", "timeout")
    others = ["a visibility constraint" for _ in request.constraints.visibility_constraints]
    others += ["a mesh region" for each in request.constraints.position_constraints if each.constraint_region.meshes]
    return PositionIKQuery(
        **{name: getattr(request, name) for name in same},
        state=_state(request.robot_state),
        avoid_collisions=request.avoid_collisions,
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
