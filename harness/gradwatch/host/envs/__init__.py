"""From a matrix entry to a lock, and on to an interpreter and an installed environment."""
