"""Timed paths for a whole robot that keep its limits, contacts, balance and clearance."""
