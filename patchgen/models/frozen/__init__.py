"""Running a network faster, given that its weights do not change."""
