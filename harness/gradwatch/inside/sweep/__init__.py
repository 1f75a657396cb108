"""Check one call of an API in every mode, at every point. Python 3.6 and newer."""
