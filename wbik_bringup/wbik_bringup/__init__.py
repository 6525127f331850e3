"""What starts wbik on a robot: launch helpers, a simulated robot and the demo."""
