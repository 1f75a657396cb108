"""The only code that patches TensorFlow or touches its private APIs. Python 3.6 and newer."""
