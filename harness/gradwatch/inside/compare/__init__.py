"""Train a script in step with the log of an earlier run, and report where the two differ.

`lockstep` connects the tracer's subscribers to one of two sides: `recorder` writes the log, and
`follower` compares with it.
"""
