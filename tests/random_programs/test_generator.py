"""The generator itself: a mismatch on the GPU must mean that the emulator is wrong."""

import numpy as np
import pytest

from tests.support.random_c.host import host_results
from tests.support.random_c.programs import translation_unit


def test_a_program_depends_on_its_seed_alone():
    prelude = translation_unit([])
    seventh = translation_unit([7]).removeprefix(prelude)
    assert seventh in translation_unit([3, 7])
    assert seventh not in translation_unit([8])


@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 500), marks=pytest.mark.postsubmit)], ids=str
)
def test_results_do_not_depend_on_the_optimiser(seeds):
    optimised = host_results(seeds, ("-O2", "-march=native"))
    np.testing.assert_array_equal(optimised, host_results(seeds))


def test_lanes_get_different_results():
    hashes = host_results(range(8))[..., -1]
    assert np.median([len(set(lanes)) for lanes in hashes]) > 0.9 * hashes.shape[1]
