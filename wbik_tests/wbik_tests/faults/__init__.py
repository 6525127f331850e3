"""A bad day for the controller node: faults to inject, and a watch on every command that it sends."""
