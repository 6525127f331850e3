# PAL Talos, whole body: the feet stay planted, the centre of mass stays over them, and the hands follow goals.
/**/wbik:
  ros__parameters:
    urdf: talos
    rate: 200
    locked_joints: [head_1_joint, head_2_joint, gripper_left_joint, gripper_right_joint]

    planner:
      enabled: true

    limits:
      max_velocity: 2.0
      max_acceleration: 10.0

    base:
      type: floating
      feet: [leg_left_6_link, leg_right_6_link]
      sole_offset: [0.0, 0.0, -0.107]
      broadcast_tf: true

    # The feet have a level of their own: sharing one, a goal for the centre of mass could drag them.
    tasks:
      left_foot: {link: leg_left_6_link, priority: 0}
      right_foot: {link: leg_right_6_link, priority: 0}
      com: {type: com, axes: "xy", priority: 1}
      knees: {type: joint_range, minimum: {leg_left_4_joint: 0.1, leg_right_4_joint: 0.1}, priority: 1}
      left_hand: {link: arm_left_7_link, priority: 2}
      right_hand: {link: arm_right_7_link, priority: 2}
      pelvis: {type: orientation, link: base_link, priority: 3}
      torso: {type: orientation, link: torso_2_link, priority: 3}
      posture: {type: posture, priority: 4}

    rest_posture:
      leg_left_3_joint: -0.41
      leg_right_3_joint: -0.41
      leg_left_4_joint: 0.86
      leg_right_4_joint: 0.86
      leg_left_5_joint: -0.45
      leg_right_5_joint: -0.45
      arm_left_1_joint: 0.25
      arm_right_1_joint: -0.25
      arm_left_2_joint: 0.4
      arm_right_2_joint: -0.4
      arm_left_4_joint: -1.3
      arm_right_4_joint: -1.3
      gripper_left_joint: -0.1
      gripper_right_joint: -0.1

    stamp_trajectories: true
    controllers:
      legs_controller:
        joints:
          - leg_left_1_joint
          - leg_left_2_joint
          - leg_left_3_joint
          - leg_left_4_joint
          - leg_left_5_joint
          - leg_left_6_joint
          - leg_right_1_joint
          - leg_right_2_joint
          - leg_right_3_joint
          - leg_right_4_joint
          - leg_right_5_joint
          - leg_right_6_joint
      torso_controller:
        joints:
          - torso_1_joint
          - torso_2_joint
      arms_controller:
        joints:
          - arm_left_1_joint
          - arm_left_2_joint
          - arm_left_3_joint
          - arm_left_4_joint
          - arm_left_5_joint
          - arm_left_6_joint
          - arm_left_7_joint
          - arm_right_1_joint
          - arm_right_2_joint
          - arm_right_3_joint
          - arm_right_4_joint
          - arm_right_5_joint
          - arm_right_6_joint
          - arm_right_7_joint
