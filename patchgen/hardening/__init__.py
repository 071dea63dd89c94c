"""Whatever trains weights or proves bounds."""
