"""Run a bag through the node's own handlers and `Controller`, on bag time, and check what comes out."""
