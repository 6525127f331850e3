"""The errors and Jacobians of the compiled tasks and constraints."""
