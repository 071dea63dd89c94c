"""What the user can set, declared once. Nothing here imports torch, so `--help` stays quick."""
