"""Rewrites the opcode tables: `python -m tools.opcode_tables [FAMILY...]`."""

import sys

from pytest_rocemu.isa.opcodes import TABLES
from tools.opcode_tables.tables import FAMILIES, generate

if not set(sys.argv[1:]) <= set(FAMILIES):
    sys.exit(f"usage: python -m tools.opcode_tables [{' | '.join(FAMILIES)}]...")
for family in sys.argv[1:] or FAMILIES:
    (TABLES / f"{family}.txt").write_text(generate(family))
