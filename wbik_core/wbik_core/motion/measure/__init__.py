"""Measurements of a motion by Pinocchio and coal, independent of the solvers that made it."""
