# ros2_control, to match anymal_kinova.yaml.
controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    legs_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    arm_controller:
      type: joint_trajectory_controller/JointTrajectoryController

legs_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    # Start an unstamped message from the last command, not from the measurement. On Humble: open_loop_control.
    interpolate_from_desired_state: true
    joints:
      - LF_HAA
      - LF_HFE
      - LF_KFE
      - RF_HAA
      - RF_HFE
      - RF_KFE
      - LH_HAA
      - LH_HFE
      - LH_KFE
      - RH_HAA
      - RH_HFE
      - RH_KFE

arm_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - j2s6s200_joint_1
      - j2s6s200_joint_2
      - j2s6s200_joint_3
      - j2s6s200_joint_4
      - j2s6s200_joint_5
      - j2s6s200_joint_6
