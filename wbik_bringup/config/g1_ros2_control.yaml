# ros2_control, to match g1.yaml.
controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    legs_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    waist_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    arms_controller:
      type: joint_trajectory_controller/JointTrajectoryController

legs_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    # Start an unstamped message from the last command, not from the measurement. On Humble: open_loop_control.
    interpolate_from_desired_state: true
    joints:
      - left_hip_pitch_joint
      - left_hip_roll_joint
      - left_hip_yaw_joint
      - left_knee_joint
      - left_ankle_pitch_joint
      - left_ankle_roll_joint
      - right_hip_pitch_joint
      - right_hip_roll_joint
      - right_hip_yaw_joint
      - right_knee_joint
      - right_ankle_pitch_joint
      - right_ankle_roll_joint

waist_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - waist_yaw_joint
      - waist_roll_joint
      - waist_pitch_joint

arms_controller:
  ros__parameters:
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
    joints:
      - left_shoulder_pitch_joint
      - left_shoulder_roll_joint
      - left_shoulder_yaw_joint
      - left_elbow_joint
      - left_wrist_roll_joint
      - left_wrist_pitch_joint
      - left_wrist_yaw_joint
      - right_shoulder_pitch_joint
      - right_shoulder_roll_joint
      - right_shoulder_yaw_joint
      - right_elbow_joint
      - right_wrist_roll_joint
      - right_wrist_pitch_joint
      - right_wrist_yaw_joint
