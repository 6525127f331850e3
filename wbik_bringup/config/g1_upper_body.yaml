# Unitree G1 while its maker's controller balances and walks it. The legs are measured and never commanded.
# The pelvis is the world, so goals move with it.
/**/wbik:
  ros__parameters:
    urdf: g1
    rate: 200
    world_frame: pelvis

    planner:
      enabled: true

    limits:
      max_velocity: 2.0
      max_acceleration: 10.0

    collision:
      enabled: true
      margin: 0.02

    tasks:
      left_hand: {link: left_wrist_yaw_link, reference: pelvis, priority: 0}
      right_hand: {link: right_wrist_yaw_link, reference: pelvis, priority: 0}
      torso: {type: orientation, link: torso_link, reference: pelvis, priority: 1}
      posture: {type: posture, priority: 2}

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
