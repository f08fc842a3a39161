import ctypes
import itertools
import math
import struct

import pytest

from pytest_rocemu.runtime.printf import Arguments, format_buffer, format_text

INTEGERS = [0, 1, -1, 255, -129, 1 << 31, (1 << 63) - 1]
FLOATS = [0.0, -0.0, 1.5, -123456.789, 1e-7, 1e20, math.inf, math.nan]


def by_libc(template, *values):
    text = ctypes.create_string_buffer(512)
    ctypes.CDLL(None).snprintf(text, len(text), template, *values)
    return text.value


def templates(conversion):
    flags = ["", "-", "+", " ", "#", "0", "+0", "#0", "-0"]
    for parts in itertools.product(flags, ["", "12"], ["", ".0", ".5"]):
        yield f"<%{''.join(parts)}{conversion}>".encode()


@pytest.mark.parametrize("conversion", ["d", "i", "u", "x", "X", "o", "hhd", "hu", "lld", "zx"])
def test_integers_print_as_in_c(conversion):
    for template, value in itertools.product(templates(conversion), INTEGERS):
        ours = format_text(template, Arguments(struct.pack("<q", value)))
        assert ours == by_libc(template, ctypes.c_int64(value)), (template, value)


@pytest.mark.parametrize("conversion", ["f", "F", "e", "E", "g", "G", "lf"])
def test_floats_print_as_in_c(conversion):
    for template, value in itertools.product(templates(conversion), FLOATS):
        ours = format_text(template, Arguments(struct.pack("<d", value)))
        assert ours == by_libc(template, ctypes.c_double(value)), (template, value)


def test_strings_stars_characters_and_pointers_print_as_in_c():
    template = b"%-12.9s|%*.*d|%3c|%p %p|%a 100%%"
    data = b"exactly8" + bytes(8) + struct.pack("<6qd", -6, 3, 42, 65, 0, 4096, 1.75)
    expected = by_libc(
        template, b"exactly8", -6, 3, 42, 65, None, ctypes.c_void_p(4096), ctypes.c_double(1.75)
    )
    assert format_text(template, Arguments(data)) == expected


def test_opencl_buffers_use_the_sizes_in_the_metadata():
    data = struct.pack("<I2fi", 1, 0.5, 2, -4)
    printed = format_buffer(data * 2, [r"1:2:8:4:v\72 %.1v2hlf %d\n"])
    assert [part.text for part in printed] == [b"v: 0.5,2.0 -4\n"] * 2
