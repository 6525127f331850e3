"""One prioritized step, and the QP back ends."""
