"""The rules. Every subclass of `Rule` in this folder runs, so a new one is listed nowhere else."""
