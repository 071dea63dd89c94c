"""The simulated path from patch to frame: printer, placement, light, camera."""
