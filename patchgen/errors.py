"""Failures that the user can put right."""


class InputError(ValueError):
    """The user's input is wrong. The message names the cause and the remedy."""


class GradientError(InputError):
    """The model gives no usable gradient, so nothing can be trained against it."""
