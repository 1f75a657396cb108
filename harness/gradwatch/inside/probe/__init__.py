"""Run one variant or script beside TensorFlow and observe it. Python 3.6 and newer."""
