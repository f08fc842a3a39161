"""The manual's examples, the plugin's options, and how the models suite picks its tests."""

import threading

import pytest

from pytest_rocemu import progress
from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.models import hub
from tests.support import docs
from tests.support.projects import collected

SUITE = ["--pyargs", "pytest_rocemu.suites.models", "--rocemu-target=gfx950"]


def test_the_manual(pytester):
    require_module("iree.compiler", extra="models")
    assert docs.write_examples("docs/pytorch.md", pytester.path)
    _, how_to, _ = docs.commands("docs/pytorch.md", "pytest")
    pytester.makepyfile(
        test_option="""
        import torch

        def test_random(rocemu_torch):
            with rocemu_torch.eager():
                torch.rand(2)
        """
    )
    others = "test_fallback.py", "test_option.py", "--rocemu-torch-fallback=rand,unique"
    result = pytester.runpytest_subprocess(*how_to, *others)
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(
        ["*ran on the CPU*", "*test_nonzero*: aten::nonzero", "*test_random*: aten::rand"]
    )


@pytest.fixture
def asked(monkeypatch):
    """The models that the hub was asked for. It refuses them all."""
    # pytester forgets the modules that a run imports, and torch cannot be imported twice.
    import pytest_rocemu.suites.models.test_models  # noqa: F401

    names = []
    monkeypatch.setattr(hub, "_refusal", lambda name: names.append(name) or "refused")
    return names


def opt_tests(pytester, *arguments):
    return [test for test in collected(pytester, *SUITE, *arguments) if "125m" in test]


def test_the_id_says_which_weights_opt_has(pytester, asked):
    assert opt_tests(pytester) == asked == []
    pytester.makefile(".json", config="{}")
    folder = f"--rocemu-weights={hub.OPT}={pytester.path}"
    (test,) = opt_tests(pytester, "-m", "very_expensive", folder)
    assert ("weights=pretrained" in test, asked) == (True, [])
    (test,) = opt_tests(pytester, "-m", "very_expensive")
    assert ("weights=seeded" in test, asked) == (True, [hub.OPT])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("folder", "*expected MODEL=FOLDER*"),
        (f"{hub.OPT}=nowhere", "*nowhere has no config.json*"),
        ("opt=.", "*opt is not one of facebook/opt-125m*"),
    ],
)
def test_a_bad_folder_of_weights(pytester, asked, value, message):
    pytester.makefile(".json", config="{}")
    result = pytester.runpytest(*SUITE, "--co", "-m", "very_expensive", f"--rocemu-weights={value}")
    result.stderr.fnmatch_lines([message])


def test_downloads_follow_the_cache_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    assert hub.download_folder() == tmp_path / "hub"
    monkeypatch.setenv("HF_HOME", str(tmp_path / "own"))
    assert hub.download_folder() is None


def test_only_long_steps_show_progress(monkeypatch):
    lines, written = [], threading.Event()
    monkeypatch.setattr(progress, "writers", [lambda line: (lines.append(line), written.set())])
    with progress.step("Quick"):
        pass
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with progress.step("Slow"):
        assert written.wait(60)
    assert [line.rsplit(" ", 2)[0] for line in lines] == [
        "rocemu: Slow: running for",
        "rocemu: Slow: done in",
    ]
