"""Leading a controller's tasks from a tracked human."""
