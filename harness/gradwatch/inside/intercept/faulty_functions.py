"""The libraries' functions whose NaN or missing gradient has a case of its own."""

import os
from types import CodeType

# By a function's file and name, the detail that chooses its row in the table of causes.
_DETAILS = {
    ("negative_binomial.py", "_cdf"): "negative_binomial_cdf",
    ("nn.py", "elu"): "keras_elu",
    ("sigmoid.py", "_stable_sigmoid"): "tfp_sigmoid",
    ("softfloor.py", "_forward"): "softfloor",
    ("student_t.py", "_cdf"): "student_t_cdf",
}


def known_fault_in(code: CodeType) -> str:
    """Return the detail for this function, or "" if it has none."""
    return _DETAILS.get((os.path.basename(code.co_filename), code.co_name), "")
