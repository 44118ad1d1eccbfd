"""The `radiomap` command. Slow imports are inside the commands that need them, for a fast start."""
