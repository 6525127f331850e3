"""Play a recorded motion through a running controller."""
