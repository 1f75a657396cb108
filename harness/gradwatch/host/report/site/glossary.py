"""What the site's short words mean."""

OUTCOMES = {
    "wrong": "A number or a shape differs from the true one. Nothing warns of it.",
    "zero": "It is all zeros, and the truth is not. Nothing warns of it.",
    "missing": "Something that should be there, such as a weight's gradient, is absent.",
    "unmet": "A fact that should hold, such as that a weight has moved, does not.",
    "none": "The gradient is None.",
    "nan": "It holds a NaN, and the truth does not.",
    "inf": "It holds an infinity, and the truth does not.",
    "symbolic": "It is a graph's tensor, where a value was due.",
    "raises": "It raises an exception.",
    "crash": "The process dies, or passes a limit on memory or output.",
    "timeout": "It does not finish in its time.",
    "unimplemented": "TensorFlow says that it has no such gradient.",
    "unsupported": "It was not run: the release lacks what it needs.",
    "ok": "It gives the true values.",
}
# For a cell or a menu, where the outcome's own name would say too little.
SHORT = {
    "wrong": "wrong value",
    "zero": "wrongly zero",
    "missing": "something missing",
    "unmet": "wrong behaviour",
    "none": "None",
    "nan": "NaN",
    "inf": "infinite",
    "symbolic": "symbolic tensor",
    "raises": "exception",
    "crash": "crash",
    "timeout": "hang",
}
KINDS = {
    "bug": "It behaves otherwise than it should.",
    "pitfall": "It is by design, and easy to fall into.",
    "unimplemented": "No gradient is registered for it.",
    "removed": "It once worked, and was taken out on purpose.",
}
MODES = {
    "reverse": "An eager GradientTape.",
    "graph": "A tape inside tf.function.",
    "xla": "A tape inside tf.function(jit_compile=True).",
    "forward": "ForwardAccumulator.",
    "second": "The tape's gradient of a gradient.",
}
