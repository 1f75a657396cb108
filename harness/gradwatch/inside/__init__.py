"""Everything that runs beside TensorFlow, in the user's or a pinned environment: Python 3.6 on."""
