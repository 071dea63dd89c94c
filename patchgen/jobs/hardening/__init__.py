"""The job behind `patchgen harden`."""
