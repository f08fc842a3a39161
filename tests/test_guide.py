import pytest

from tests.support import docs


@pytest.mark.parametrize("arguments", docs.commands("docs/guide.md", "pytest"), ids=" ".join)
def test_the_guides_examples_pass(pytester, arguments):
    docs.write_examples("docs/guide.md", pytester.path / "kernels")
    outcomes = pytester.runpytest_subprocess(*arguments).parseoutcomes()
    assert outcomes in ({"passed": 2}, {"passed": 4})
