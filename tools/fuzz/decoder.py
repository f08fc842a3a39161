"""Random and nearly valid bytes: each is a `DecodeError`, or has registers that exist."""

import contextlib
import random
from collections.abc import Iterator

from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.instruction import SCALAR_REGISTERS, Kind
from tests.support.random_instructions import MODES, forms_of, random_code, with_flipped_bits
from tools.fuzz import Step


@contextlib.contextmanager
def fuzzer() -> Iterator[Step]:
    machines = [(Decoder(*mode), forms_of(*mode)) for mode in MODES]

    def step(generator: random.Random) -> str:
        decoder, forms = generator.choice(machines)
        if generator.random() < 0.3:
            code = generator.randbytes(generator.randrange(24))
        else:
            code = random_code(decoder.arch, generator.choice(forms)[1], generator)
            code = with_flipped_bits(code, generator.randrange(4), generator)
        try:
            instruction = decoder.decode(code)
        except DecodeError:
            return "refused"
        text = disassemble(instruction, decoder.arch, decoder.wave_size)
        assert instruction.size <= len(code), text
        for part in filter(None, (instruction, instruction.partner)):
            for operand in part.operands:
                if operand.kind is Kind.SGPR:
                    assert operand.value + operand.dwords <= SCALAR_REGISTERS, text
        return "decoded"

    yield step
