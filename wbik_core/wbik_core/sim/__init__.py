"""Physics in MuJoCo, to judge motions by and to stand in for a robot."""
