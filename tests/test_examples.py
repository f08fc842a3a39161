"""The project in `examples/`, and the report that the README quotes from it."""

import re
import shutil

import pytest

from tests.support import docs


@pytest.fixture
def project(pytester):
    shutil.copytree(docs.ROOT / "examples", pytester.path, dirs_exist_ok=True)
    return pytester


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]{9,}", "ADDRESS", text)


def test_the_readme_quotes_a_real_report(project):
    (quoted,) = docs.code_blocks("README.md", "text")
    result = project.runpytest_subprocess("-s", "-k", "one_element", "--rocemu-target=gfx950")
    result.assert_outcomes(passed=1)
    printed = result.stdout.str().replace(f"{project.path}/", "")
    assert without_addresses(quoted) in without_addresses(printed)


@pytest.mark.postsubmit
@pytest.mark.parametrize("arguments", docs.commands("examples/README.md", "pytest"), ids=" ".join)
def test_the_examples_commands_pass(project, arguments):
    assert project.runpytest_subprocess(*arguments).ret == pytest.ExitCode.OK
