"""What an attack is for. Each goal owns its loss and its test of success."""
