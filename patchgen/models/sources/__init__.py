"""Where networks come from. Each source has `load(name, weights, options)`, which gives `Parts`."""
