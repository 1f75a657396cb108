"""Write a trace by hand, so that a rule can be tested without TensorFlow."""

import contextlib

from gradwatch.inside.source.dataflow import StackEntry, UserFunction
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Site, TapeRecord, Value
from gradwatch.inside.trace.training import (
    GradientRecord,
    LayerRecord,
    Source,
    Trace,
    TrainingLoop,
    WeightRecord,
)
from gradwatch.inside.why.rule import as_findings


class Run:
    """Each op says which line of `file` it ran at. `rule` sees each gradient, and the end."""

    def __init__(self, rule, file="train.py"):
        self.rule, self.trace, self.code = rule, Trace(), UserFunction(str(file))
        self.time, self.diagnoses = 0, []
        self.tape, self.is_recording = TapeRecord(self.site(0)), False

    def site(self, line):
        return Site((StackEntry(1, self.code, line),))

    def op(self, name, *inputs, line=1, dtype="float32", shape=(), magnitude=1.0):
        self.time += 1
        op = Op(name, list(inputs), self.site(line), self.time)
        if self.is_recording:
            self.tape.ops.append(op)
        return Value(op, dtype, self.time, shape, magnitude)

    def variable(self, name, line=1):
        value = self.op("VarHandleOp", line=line, dtype="resource")
        value.name = name
        return value

    def read(self, variable, **facts):
        return self.op("ReadVariableOp", variable, **facts)

    @contextlib.contextmanager
    def taped(self):
        self.tape, self.is_recording = TapeRecord(self.site(0)), True
        self.tape.starts.append(self.time)
        yield
        self.tape.stops.append(self.time)
        self.is_recording = False

    def gradient(self, loss, gradients, line=9):
        """`gradients` has each source's gradient, or None."""
        sources = [Source(value.name, value, gradient) for value, gradient in gradients.items()]
        call = Op("gradient", [loss], self.site(line), self.time + 1)
        record = GradientRecord(call, self.tape, sources, Ancestry([loss], self.tape))
        self.diagnoses += self.rule.after_gradient(record, self.trace)

    def loop(self, line=9):
        """A training loop that has run five steps, with an optimizer on the next line."""
        loop = self.trace.loops[self.site(line).caller] = TrainingLoop(self.site(line))
        loop.requests, loop.applied_at = 5, self.site(line + 1).place
        return loop

    def weight(self, loop, name, shape=(2, 2), is_trained=False, **facts):
        """A layer's weight that the loop's loss depends on."""
        weight = WeightRecord(name, self.variable(name), shape, self.site(5))
        weight.layer = LayerRecord("Dense")
        weight.has_moved = weight.has_gradient = weight.was_source = is_trained
        vars(weight).update(facts)
        self.trace.weights[weight.value], loop.reached[weight] = weight, 1
        if is_trained:
            loop.sources.add(weight.value)
        return weight

    def findings(self, remarks=False):
        """Each as its cause, its line and its variables."""
        diagnoses = [*self.diagnoses, *self.rule.at_end(self.trace)]
        found = as_findings(each for each in diagnoses if each.is_remark == remarks)
        return [(finding.cause, finding.line, finding.variables) for finding in found]


def gradient_value(magnitude=1.0, shape=(), **blame):
    value = Value(None, "float32", shape=shape, magnitude=magnitude)
    vars(value).update(blame)
    return value
