"""From a spec to "RGB in [0, 1] in, scores out", with labels and preprocessing."""
