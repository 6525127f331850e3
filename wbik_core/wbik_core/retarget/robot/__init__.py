"""The robot: finding its limbs, and measuring its segments and contact surfaces."""
