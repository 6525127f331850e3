"""Benchmarks. Each suite is a module with a docstring and a `run()` that returns Markdown."""
