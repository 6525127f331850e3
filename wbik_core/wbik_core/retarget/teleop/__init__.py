"""Leading a controller's tasks from a tracked human: a whole body, or a head and two hands."""
