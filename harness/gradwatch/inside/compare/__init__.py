"""Train a script in step with a record of it, and say where they part. Python 3.6 and newer."""
