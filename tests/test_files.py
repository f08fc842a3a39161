"""Turning users' bytes into text, their sizes into numbers, and finding their cache folder."""

import codecs
import random
import sys

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.cache import cache_folder
from pytest_rocemu.files import decode_text, normalized, read_text
from pytest_rocemu.sizes import parse_size
from tests.support.commands import output

WORDS = "größe é Ã© ±§¶ ╒═╤╕ ℃ 日本語 Мева ✅ “x” a,b;c {}[]<> 12345 kernel_name #coding:cp1252"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_unicode_is_never_taken_for_a_code_page(mark, encoding):
    choices = random.Random(0).choices
    for length in [1, 2, 5, 20] * 25 + [3000]:
        text = "".join(choices([*WORDS.split(), " ", "\n"], k=length))
        data = mark + text.replace("\n", "\r\n").encode(encoding)
        assert decode_text(data) == text
        assert normalized(data) == text.encode()


@pytest.mark.parametrize("text", ["é", "größe", "“5 €” — ±§¶", "x = 1\n" * 5000 + "# café"])
def test_windows_1252_is_text_but_stays_bytes_in_source(text):
    data = text.encode("cp1252")
    assert decode_text(data) == text
    assert normalized(data) == data


def test_a_comment_in_another_code_page_stays_one_line():
    lines = decode_text("a # メニュー、\rb".encode("shift-jis")).splitlines()
    assert [line[0] for line in lines] == ["a", "b"]


def test_utf16_without_its_mark_is_refused(tmp_path):
    (tmp_path / "list").write_text("größe", encoding="utf-16-le")
    with pytest.raises(RocemuError, match="Save it as UTF-8"):
        read_text(tmp_path / "list", "list", 100)


def test_our_own_files_need_no_detector():
    script = "import sys, pytest_rocemu.targets as t; t.all_products(); print(*sys.modules)"
    assert "charset_normalizer" not in output(sys.executable, "-c", script).split()


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *(("4096", 4096), ("512M", 2**29), (" 1.5 GiB ", 3 * 2**29), ("2tb", 2**41), ("7 B", 7)),
        *(("", None), ("-1G", None), ("1,5G", None), ("8 bits", None), ("9" * 400, None)),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size


def test_the_cache_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ROCEMU_CACHE_DIR", "~/chosen")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == tmp_path / "chosen"
    monkeypatch.delenv("ROCEMU_CACHE_DIR")
    assert cache_folder() == tmp_path / "xdg/rocemu"
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert cache_folder() == tmp_path / ".cache/rocemu"
