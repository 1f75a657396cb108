"""Record what a training script does: its ops, tapes, gradients, variables and Keras objects."""
