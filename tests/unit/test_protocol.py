"""Messages keep their types and their arrays on the way between host and probe."""

import numpy as np
import pytest

from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import CheckCall, Input


def test_a_message_arrives_with_its_arrays_and_leaves_no_file(tmp_path):
    values = np.array([[1 + 2j, np.nan]])
    sent = CheckCall("code", [Input("x", values)], ["generic"], [], {"$type": "Input"}, [], True)
    line = wire.encode(sent, str(tmp_path))
    received = wire.decode(line)
    assert "\n" not in line and not list(tmp_path.iterdir())
    assert type(received) is CheckCall and received.fatal == {"$type": "Input"}
    np.testing.assert_array_equal(received.inputs[0].values, values, strict=True)


def test_nothing_is_pickled(tmp_path):
    with pytest.raises(TypeError, match="Python objects"):
        wire.encode(Input("x", np.array([object()])), str(tmp_path))
