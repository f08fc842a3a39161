"""The handlers that come with the package are those that we would compile now."""

import pytest

from pytest_rocemu.engine import codegen, handlers
from pytest_rocemu.engine.recipes import Flavour
from pytest_rocemu.server.prebuilding import DEFAULT_OBSERVERS, common_samples


@pytest.mark.parametrize("one_in", [40, pytest.param(1, marks=pytest.mark.postsubmit)])
def test_the_catalog_agrees_with_lowering(monkeypatch, one_in):
    cases = [
        (sample, Flavour(sample.machines[-1], observers))
        for sample in common_samples()[::one_in]
        for observers in (DEFAULT_OBSERVERS, ())
    ]
    from_catalog = [sample.translate(flavour) for sample, flavour in cases]
    assert not [recipe.refusal for recipe in from_catalog if recipe.refusal]
    monkeypatch.setattr(handlers._catalogs, "get", lambda key: None)
    monkeypatch.setattr(codegen, "handlers_of", handlers.Handlers)
    assert [sample.translate(flavour) for sample, flavour in cases] == from_catalog
