"""Scenes: folders, videos and the built-in set, and how they are split."""
