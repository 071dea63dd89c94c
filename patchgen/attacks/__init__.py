"""The trainable canvas and the patch optimiser."""
