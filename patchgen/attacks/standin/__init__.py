"""A cheaper copy of the model for training. Evaluation never uses it."""
