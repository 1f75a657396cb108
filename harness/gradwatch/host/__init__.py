"""Everything that runs outside the pinned environments: Python 3.10 or newer, and no TensorFlow."""
