"""Short, seeded runs of `python -m tools.fuzz`. A finding is an exception."""

import pytest

from tools.fuzz import outcomes
from tools.fuzz.streams import MACHINES


@pytest.mark.parametrize(
    ("name", "cases", "expected"),
    [
        ("loader", 1000, {"loaded", "refused"}),
        ("decoder", 5000, {"decoded", "refused"}),
        ("commands", 150, {"openings", "conversations"}),
        ("hip", 25, {"finished"}),
        ("driver", 30, {"finished", "refused after kernels"}),
    ],
)
def test_bad_input_is_refused(name, cases, expected):
    assert expected <= outcomes(name, cases).keys()


@pytest.mark.parametrize(
    ("machines", "shapes", "cases"),
    [
        pytest.param(MACHINES[:1], 25, 200, id="few"),
        pytest.param(MACHINES, 150, 1500, id="many", marks=pytest.mark.postsubmit),
    ],
)
def test_random_streams_end_or_fault(machines, shapes, cases):
    seen = outcomes("streams", cases, machines=machines, shapes=shapes)
    assert {"unsupported", "out-of-bounds"} <= seen.keys()
