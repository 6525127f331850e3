"""All that extends Numba: compiling, caching, and passing arrays cheaply."""
