"""The table of APIs that the sweep checks: how to call each, and at which points."""
