"""The one schema: from a plain mapping to a robot, its tasks and a `Controller`."""
