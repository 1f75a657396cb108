"""Writes to a remote file system are set aside. TensorFlow's ram:// stands for gs:// and s3://."""

import tempfile
import types

import tensorflow as tf

from gradwatch.inside.intercept.writes import set_writes_aside

NEEDS = "tensorflow>=2.6"


def test_no_write_or_deletion_reaches_a_remote_file_system():
    from tensorflow.python.lib.io import _pywrap_file_io as bindings

    gfile, real = tf.io.gfile, types.SimpleNamespace(**vars(bindings))
    weight = tf.Variable(1.0)
    checkpoint = tf.train.Checkpoint(weight=weight)
    tf.train.CheckpointManager(checkpoint, "ram://job/saved", 1).save()
    gfile.makedirs("ram://job/tree")
    for name in ("log", "gone", "moved", "replaced", "tree/a"):
        tf.io.write_file("ram://job/" + name, name)

    def remote_state(path="ram://job"):
        if not real.IsDirectory(path):
            return real.ReadFileToString(path)
        return {name: remote_state(path + "/" + name) for name in real.GetChildren(path)}

    before = remote_state()
    assert before["tree"] == {"a": b"tree/a"}
    set_writes_aside(tempfile.mkdtemp(), [], "")

    with gfile.GFile("ram://job/log", "a") as log:
        log.write(" more")
    gfile.remove("ram://job/gone")
    gfile.rename("ram://job/moved", "ram://job/new")
    gfile.rmtree("ram://job/tree")
    tf.io.write_file("ram://job/replaced", "other")
    tf.summary.create_file_writer("ram://job/events").close()
    manager = tf.train.CheckpointManager(checkpoint, "ram://job/saved", 1)
    weight.assign(2.0)
    manager.save()
    weight.assign(0.0)
    checkpoint.restore(tf.train.latest_checkpoint("ram://job/saved"))

    assert weight.numpy() == 2.0
    assert sorted(gfile.listdir("ram://job")) == ["events", "log", "new", "replaced", "saved"]
    texts = [tf.io.read_file("ram://job/" + name).numpy() for name in ("log", "new", "replaced")]
    assert texts == [b"log more", b"moved", b"other"]
    assert gfile.glob("ram://job/saved/*.index") == ["ram://job/saved/ckpt-2.index"]
    assert remote_state() == before
