"""Repeating a step without the Python that first ran it."""
