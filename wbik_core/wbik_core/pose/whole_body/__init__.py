"""`WholeBodySolver`: one configuration, base included, for a list of tasks."""
