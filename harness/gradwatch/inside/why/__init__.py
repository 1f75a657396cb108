"""Watch gradients beside TensorFlow: record them, or say why one was lost. Python 3.6 on."""
