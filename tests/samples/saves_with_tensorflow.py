"""Saves in every way that TensorFlow, Keras, NumPy and h5py offer, and reads each file back.

`python saves_with_tensorflow.py N` writes the number N. A second run finds the first one's files.
"""

import os
import sys

import h5py
import numpy as np
import tensorflow as tf

N = int(sys.argv[1])
IS_FIRST = not os.path.exists("array.npy")
RELEASE = tuple(int(part) for part in tf.__version__.split(".")[:2])
v1 = tf.compat.v1 if RELEASE >= (2, 0) else tf
gfile = v1.gfile


def with_arrays():
    np.save("array.npy", [N])
    np.array([N], "int8").tofile("array.bin")
    np.memmap("array.bin", "int8", "r+")[0] += 1
    assert np.load("array.npy") == [N] and np.fromfile("array.bin", "int8") == [N + 1]
    with h5py.File("appended.h5", "a") as file:
        file[str(N)] = N
    with h5py.File("appended.h5", "r") as file:
        assert len(file) == (1 if IS_FIRST else 2)


def with_gfile(root):
    had_log = gfile.Exists(root + "/log")
    if had_log:
        gfile.DeleteRecursively(root + "/old")
        assert not gfile.Exists(root + "/old/a")
    gfile.MakeDirs(root + "/old")
    with gfile.GFile(root + "/log", "a") as file:
        file.write(str(N))
    assert len(gfile.GFile(root + "/log").read()) == 1 + had_log
    gfile.Copy(root + "/log", root + "/old/a")
    gfile.Rename(root + "/old/a", root + "/old/b%d" % N)
    gfile.Copy(root + "/log", root + "/old/a")
    gfile.Copy(root + "/log", root + "/c%d" % N)
    assert len(gfile.Glob(root + "/c*")) == 1 + had_log
    if had_log:
        gfile.Remove(root + "/c1")
    assert sorted(gfile.ListDirectory(root + "/old")) == ["a", "b%d" % N]
    assert gfile.Glob(root + "/c*") == [root + "/c%d" % N]
    assert gfile.Stat(root + "/old/a").length == 1 + had_log


def in_a_graph():
    for folder in ("v1", "first"):
        os.makedirs(folder, exist_ok=True)
    with v1.python_io.TFRecordWriter("records") as writer:
        writer.write(b"%d" % N)
    assert list(v1.python_io.tf_record_iterator("records")) == [b"%d" % N]
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("weight", initializer=float(N))
        session.run(weight.initializer)
        saver = v1.train.Saver(sharded=True)
        saver.save(session, "v1/model")
        session.run(weight.assign(0.0))
        saver.restore(session, tf.train.latest_checkpoint("v1"))
        assert session.run(weight) == N == tf.train.load_variable("v1", "weight")
        name = v1.placeholder(tf.string)
        session.run(v1.write_file(name, str(N)), {name: "text/%d.txt" % N})
        assert len(session.run(v1.matching_files("text/*.txt"))) == (1 if IS_FIRST else 2)
        dataset = tf.data.TFRecordDataset("records").cache()
        assert (
            session.run(
                dataset.make_one_shot_iterator().get_next()
                if RELEASE < (2, 0)
                else v1.data.make_one_shot_iterator(dataset).get_next()
            )
            == b"%d" % N
        )
        v1.summary.FileWriter("events", session.graph).close()
        if IS_FIRST:
            saver.save(session, "first/model")
    # This Saver's ops come from a file that was written without gradwatch.
    with tf.Graph().as_default(), v1.Session() as session:
        saver = v1.train.import_meta_graph("first/model.meta")
        saver.restore(session, "v1/model")
        saver.save(session, "first/model")
        assert tf.train.load_variable("first", "weight") == N


def with_checkpoints():
    weight = tf.Variable(0.0)
    checkpoint = tf.train.Checkpoint(weight=weight)
    manager = tf.train.CheckpointManager(checkpoint, "checkpoints", max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint)
    for _ in range(3):
        weight.assign_add(1.0)
        manager.save()
    weight.assign(0.0)
    checkpoint.restore(tf.train.latest_checkpoint("checkpoints"))
    assert weight.numpy() == (3 if IS_FIRST else 6)
    assert len(gfile.Glob("checkpoints/*.index")) == 2
    tf.function(lambda path: tf.io.write_file(path, str(N)) and None)(tf.constant("in_function"))
    assert tf.io.read_file("in_function").numpy() == b"%d" % N
    tf.function(lambda: checkpoint.write("written"))()
    module = tf.Module()
    module.weight = tf.Variable(N)
    tf.saved_model.save(module, "saved")
    assert tf.saved_model.load("saved").weight.numpy() == N
    tf.saved_model.save(module, "saved%d" % N)
    # A loader in C++, such as TensorFlow Lite's, would hang on a Python op.
    with open("saved/saved_model.pb", "rb") as file:
        assert b"PyFunc" not in file.read()


def with_datasets():
    texts = tf.data.Dataset.list_files("text/*.txt", shuffle=False).map(tf.io.read_file)
    assert list(texts)[-1].numpy() == b"%d" % N
    assert [int(x) for x in tf.data.Dataset.range(N).cache("cache")] == [0]
    assert len(list(tf.data.Dataset.range(N).cache("cache%d" % N))) == N
    if RELEASE >= (2, 10):
        tf.data.Dataset.range(N).save("dataset")
        assert len(list(tf.data.Dataset.load("dataset"))) == N
        assert len(list(tf.data.Dataset.range(N).snapshot("snapshot"))) == N
    with tf.summary.create_file_writer("events").as_default():
        tf.summary.scalar("n", N, step=0)
    tf.print(N, output_stream="file://printed")
    if RELEASE >= (2, 2):
        tf.profiler.experimental.start("profile")
        tf.profiler.experimental.stop()


def with_keras():
    keras, callbacks = tf.keras, tf.keras.callbacks
    model = keras.Sequential([keras.layers.Dense(1, input_shape=(2,))])
    model.compile("sgd", "mse")
    savers = [
        callbacks.ModelCheckpoint("best.weights.h5", save_weights_only=True),
        callbacks.CSVLogger("history.csv", append=True),
        callbacks.TensorBoard("board", profile_batch=0),
    ]
    if RELEASE >= (2, 8):
        savers.append(callbacks.BackupAndRestore("backup"))
    model.fit(np.ones((2, 2)), np.ones((2, 1)) * N, epochs=2, verbose=0, callbacks=savers)
    with open("history.csv") as history:
        assert len(history.readlines()) == (3 if IS_FIRST else 5)
    for name in ["model.h5", "model.keras"] if RELEASE >= (2, 13) else ["model.h5", "model"]:
        model.save(name)
        loaded = keras.models.load_model(name, compile=False)
        assert (loaded.get_weights()[0] == model.get_weights()[0]).all()


with_arrays()
with_gfile("./local")
with_gfile("file://" + os.path.abspath("by_uri"))
if RELEASE >= (2, 6):
    with_gfile("ram://memory")
in_a_graph()
if RELEASE >= (2, 0):
    with_checkpoints()
    with_datasets()
    with_keras()
print("all read back")
