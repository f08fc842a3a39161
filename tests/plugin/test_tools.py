import pytest

PRELUDE = "import pytest\nfrom pytest_rocemu.plugin import *\n"
MISSING = {
    "missing_tool('install it')": "install it",
    "require_program('no-such-tool')": "no-such-tool is not on PATH",
    "require_module('no_such.module', extra='iree')": "no_such is not*pytest-rocemu?iree?",
    "pytest.importorskip('no_such')": "could not import 'no_such'",
}


@pytest.mark.parametrize("call", MISSING)
@pytest.mark.parametrize(
    ("template", "outcome"),
    [
        ("def test_a(): {}", "failed"),
        ("@pytest.fixture\ndef tool(): {}\ndef test_a(tool): pass", "errors"),
        ("{}\ndef test_a(): pass", "errors"),
    ],
    ids=["test", "fixture", "module"],
)
def test_a_missing_tool_skips_unless_strict(pytester, call, template, outcome):
    pytester.makepyfile(PRELUDE + template.format(call))
    lenient, strict = pytester.runpytest("-rs"), pytester.runpytest("--rocemu-strict")
    lenient.assert_outcomes(skipped=1)
    lenient.stdout.fnmatch_lines([f"SKIPPED*test_a_missing*{MISSING[call]}*"])
    strict.assert_outcomes(**{outcome: 1})
    strict.stdout.fnmatch_lines([f"*{MISSING[call]}*--rocemu-strict*"])


def test_strict_leaves_present_tools_and_other_skips_alone(pytester):
    pytester.makepyfile("""
        import json, os, pytest
        from pytest_rocemu.plugin import require_module, require_program

        def test_present():
            assert os.access(require_program("sh"), os.X_OK)
            assert require_module("json") is json

        def test_skipped():
            pytest.skip("not today")
    """)
    pytester.runpytest("--rocemu-strict").assert_outcomes(passed=1, skipped=1)
