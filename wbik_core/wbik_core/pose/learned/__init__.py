"""Learned IK: a generative model of joint positions, whose samples start the checked search."""
