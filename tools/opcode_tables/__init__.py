"""Derives the opcode tables from LLVM, by changing one field at a time and reading the text."""
