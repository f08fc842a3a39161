"""Damaged code objects and bundles: each loads, or is a `RocemuError`."""

import contextlib
import random
from collections.abc import Iterator

from pytest_rocemu.codeobject import CodeObject, load_code_objects, parameter_types
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import find_target
from tests.support.object_files import damage, samples
from tools.fuzz import Step


def _use(code: CodeObject, generator: random.Random) -> None:
    if code.image_size < 1 << 20:
        assert len(code.image(1 << 40)) == code.image_size
    for name, kernel in code.kernels.items():
        assert code.find_kernel(name) is kernel
        assert isinstance(kernel.display_name, str)
        assert len(parameter_types(kernel)) == len(kernel.explicit_arguments)
        for argument in kernel.arguments or ():
            assert 0 <= argument.offset <= argument.offset + argument.size <= kernel.kernarg_size
        code.symbol_at(kernel.entry)
        if generator.random() < 0.02:
            code.source_line(kernel.entry)


@contextlib.contextmanager
def fuzzer() -> Iterator[Step]:
    originals, target = samples(), find_target("gfx942")

    def step(generator: random.Random) -> str:
        try:
            loaded = load_code_objects(damage(generator.choice(originals), generator), target)
        except RocemuError:
            return "refused"
        for code in loaded:
            _use(code, generator)
        return "loaded"

    yield step
