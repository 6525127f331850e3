# ros2_control, to match tiago_dual.yaml.
controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    torso_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    head_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    arm_left_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    arm_right_controller:
      type: joint_trajectory_controller/JointTrajectoryController

torso_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    # Start an unstamped message from the last command, not from the measurement. On Humble: open_loop_control.
    interpolate_from_desired_state: true
    joints:
      - torso_lift_joint

head_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - head_1_joint
      - head_2_joint

arm_left_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - arm_left_1_joint
      - arm_left_2_joint
      - arm_left_3_joint
      - arm_left_4_joint
      - arm_left_5_joint
      - arm_left_6_joint
      - arm_left_7_joint

arm_right_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - arm_right_1_joint
      - arm_right_2_joint
      - arm_right_3_joint
      - arm_right_4_joint
      - arm_right_5_joint
      - arm_right_6_joint
      - arm_right_7_joint
