"""Levenberg-Marquardt with random restarts, for single-shot queries."""
