# Franka Panda, fixed to a table at the height of its base.
/**/wbik:
  ros__parameters:
    urdf: panda
    rate: 200
    locked_joints: [panda_finger_joint1]

    planner:
      enabled: true

    limits:
      max_velocity: 1.5
      max_acceleration: 10.0

    collision:
      enabled: true
      margin: 0.02

    obstacles:
      table: {shape: ground}

    tasks:
      hand: {link: panda_hand_tcp, priority: 0}
      limits: {type: limit_avoidance, priority: 1}
      posture: {type: posture, priority: 2}

    rest_posture:
      panda_joint2: -0.785
      panda_joint4: -2.356
      panda_joint6: 1.571
      panda_joint7: 0.785

    stamp_trajectories: true
    controllers:
      arm_controller:
        joints:
          - panda_joint1
          - panda_joint2
          - panda_joint3
          - panda_joint4
          - panda_joint5
          - panda_joint6
          - panda_joint7
