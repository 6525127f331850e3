# PAL Tiago with two arms. Its wheels are driven through cmd_vel, and odom says where it is.
/**/wbik:
  ros__parameters:
    urdf: tiago_dual
    rate: 100
    world_frame: odom
    locked_joints: ["hand_*", "wheel_*", "caster_*", "suspension_*"]

    planner:
      enabled: true

    limits:
      max_velocity: 1.0
      max_acceleration: 10.0

    collision:
      enabled: true
      margin: 0.02

    base:
      type: planar
      source: odometry
      commanded: true
      correction_rate: 2.0  # slow against the wheels' delay, or the base would hunt
      max_linear_velocity: 0.3
      max_angular_velocity: 0.6
      max_linear_acceleration: 1.5
      max_angular_acceleration: 3.0

    # The hands are slower than the base, so that it keeps up. A faster hand stretches the arm and swings the base
    # sideways on to its goal, where wheels cannot help.
    tasks:
      wheels: {type: differential_drive, priority: 0}
      base: {link: base_footprint, axes: "xy", rotation_axes: "z", gain: 3.0, enabled: false, priority: 1}  # for a stick
      left_hand: {link: arm_left_tool_link, max_speed: 0.2, max_angular_speed: 0.5, priority: 2}
      right_hand: {link: arm_right_tool_link, max_speed: 0.2, max_angular_speed: 0.5, priority: 2}
      lift: {type: position, link: torso_lift_link, axes: "z", gain: 10.0, enabled: false, priority: 3}  # for a crouch
      gaze: {type: look_at, link: xtion_link, axis: "x", enabled: false, priority: 3}
      posture: {type: posture, priority: 4}

    rest_posture:
      torso_lift_joint: 0.2
      arm_left_1_joint: 0.3
      arm_left_2_joint: 0.3
      arm_left_3_joint: 1.5
      arm_left_4_joint: 1.4
      arm_left_6_joint: 0.5
      arm_right_1_joint: 0.3
      arm_right_2_joint: 0.3
      arm_right_3_joint: 1.5
      arm_right_4_joint: 1.4
      arm_right_6_joint: 0.5

    stamp_trajectories: true
    controllers:
      torso_controller:
        joints:
          - torso_lift_joint
      head_controller:
        joints:
          - head_1_joint
          - head_2_joint
      arm_left_controller:
        joints:
          - arm_left_1_joint
          - arm_left_2_joint
          - arm_left_3_joint
          - arm_left_4_joint
          - arm_left_5_joint
          - arm_left_6_joint
          - arm_left_7_joint
      arm_right_controller:
        joints:
          - arm_right_1_joint
          - arm_right_2_joint
          - arm_right_3_joint
          - arm_right_4_joint
          - arm_right_5_joint
          - arm_right_6_joint
          - arm_right_7_joint
