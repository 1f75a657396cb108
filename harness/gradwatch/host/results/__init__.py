"""Verdicts, baselines, version ranges and diffs."""
