"""`PoseSolver`: single-shot inverse kinematics of a chain, or of a tree with several tips."""
