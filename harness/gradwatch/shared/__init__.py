"""What both the host and the code beside TensorFlow import: Python 3.6, and NumPy at most."""
