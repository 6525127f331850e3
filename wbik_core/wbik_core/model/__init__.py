"""From URDF, xacro and SRDF to a `Robot`."""
