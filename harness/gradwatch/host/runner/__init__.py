"""Start probes, schedule cases on them, and cache what they saw."""
