"""Numba functions: arrays in, arrays out, and no allocation on the hot path."""
