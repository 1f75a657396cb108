"""Wanted: an error that names the forgotten return, never ok."""

import tensorflow as tf


def repro():
    return tf.constant([5.0])


def expected():
    [2.0]  # noqa: B018
