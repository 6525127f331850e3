"""Walk to a goal around a crate, and prove in MuJoCo that the robot stays up on position servos alone."""

import wbik_core as wbik

robot = wbik.Robot.from_urdf("g1", base="floating")
crate = wbik.Box((0.3, 0.4, 0.5), pose=(0.9, -0.1, 0.25))

motion = wbik.plan_walk(robot, to=(1.8, 0.0, 0.5), obstacles={"crate": crate}, servo=(500, 10))
print(f"{len(motion.contacts) - 2} steps in {len(motion.q) / motion.fps:.1f} s")

report = wbik.simulate_motion(motion, robot, mass_error=0.1, delay=0.01)
print(report)
