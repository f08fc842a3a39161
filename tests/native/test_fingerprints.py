"""A fingerprint that left something out would let stale code run."""

import pytest

from pytest_rocemu.native.fingerprint import fingerprint


def test_a_refusal_is_repeated_and_leaves_no_stand_in():
    opaque = object()

    def uses_it():
        return opaque

    for _ in range(2):
        with pytest.raises(TypeError, match="has no fingerprint"):
            fingerprint(uses_it)
