# ANYmal B with a Kinova arm: it stands on four point feet, and its body helps the arm.
/**/wbik:
  ros__parameters:
    urdf: anymal_kinova
    rate: 200

    planner:
      enabled: true

    limits:
      max_velocity: 1.5
      max_acceleration: 10.0

    collision:
      enabled: true
      margin: 0.02

    base:
      type: floating
      feet: [LF_FOOT, RF_FOOT, LH_FOOT, RH_FOOT]
      sole_offset: [0.0, 0.0, -0.008]
      broadcast_tf: true

    tasks:
      lf_foot: {type: position, link: LF_FOOT, priority: 0}
      rf_foot: {type: position, link: RF_FOOT, priority: 0}
      lh_foot: {type: position, link: LH_FOOT, priority: 0}
      rh_foot: {type: position, link: RH_FOOT, priority: 0}
      balance: {type: support_polygon, contacts: [LF_FOOT, RF_FOOT, LH_FOOT, RH_FOOT], margin: 0.04, priority: 1}
      hand: {link: j2s6s200_end_effector, priority: 2}
      body: {type: orientation, link: base, priority: 3}
      posture: {type: posture, priority: 4}

    rest_posture:
      LF_HAA: -0.1
      LF_HFE: 0.7
      LF_KFE: -1.0
      RF_HAA: 0.1
      RF_HFE: 0.7
      RF_KFE: -1.0
      LH_HAA: -0.1
      LH_HFE: -0.7
      LH_KFE: 1.0
      RH_HAA: 0.1
      RH_HFE: -0.7
      RH_KFE: 1.0
      j2s6s200_joint_1: 4.712
      j2s6s200_joint_2: 3.665
      j2s6s200_joint_3: 1.047
      j2s6s200_joint_5: 2.094

    stamp_trajectories: true
    controllers:
      legs_controller:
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
        joints:
          - j2s6s200_joint_1
          - j2s6s200_joint_2
          - j2s6s200_joint_3
          - j2s6s200_joint_4
          - j2s6s200_joint_5
          - j2s6s200_joint_6
