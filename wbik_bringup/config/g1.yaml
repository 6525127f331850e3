# Unitree G1, whole body: the feet stay planted, the centre of mass stays over them, and the hands follow goals.
/**/wbik:
  ros__parameters:
    urdf: g1
    rate: 200

    planner:
      enabled: true

    limits:
      max_velocity: 2.0
      max_acceleration: 10.0

    base:
      type: floating
      feet: [left_ankle_roll_link, right_ankle_roll_link]
      sole_offset: [0.035, 0.0, -0.035]
      broadcast_tf: true

    collision:
      enabled: true
      margin: 0.02

    # The feet have a level of their own: sharing one, balance could drag them. The waist's motor cannot hold a
    # trunk that is level, so the stoop is limited, and the centre of mass nears the edge of the soles slowly.
    tasks:
      left_foot: {link: left_ankle_roll_link, priority: 0}
      right_foot: {link: right_ankle_roll_link, priority: 0}
      balance: {type: support_polygon, contacts: [left_ankle_roll_link, right_ankle_roll_link], gain: 1.5, priority: 1}
      knees: {type: joint_range, minimum: {left_knee_joint: 0.1, right_knee_joint: 0.1}, priority: 1}
      stoop: {type: cone, link: pelvis, angle: 1.25, priority: 1}
      left_hand: {link: left_wrist_yaw_link, priority: 2}
      right_hand: {link: right_wrist_yaw_link, priority: 2}
      com: {type: com, axes: "xy", gain: 10.0, priority: 3}
      pelvis: {type: orientation, link: pelvis, priority: 4}
      torso: {type: orientation, link: torso_link, priority: 4}
      posture: {type: posture, priority: 5}

    rest_posture:
      left_hip_pitch_joint: -0.3
      right_hip_pitch_joint: -0.3
      left_knee_joint: 0.6
      right_knee_joint: 0.6
      left_ankle_pitch_joint: -0.3
      right_ankle_pitch_joint: -0.3
      left_shoulder_roll_joint: 0.3
      right_shoulder_roll_joint: -0.3
      left_elbow_joint: 0.2
      right_elbow_joint: 0.2

    stamp_trajectories: true
    controllers:
      legs_controller:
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
        joints:
          - waist_yaw_joint
          - waist_roll_joint
          - waist_pitch_joint
      arms_controller:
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
