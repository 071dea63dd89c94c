"""Trials, controls and intervals."""
