"""Judge numbers: outcomes, tolerances and finite differences. NumPy only, Python 3.6 and newer."""
