"""The examples in the manual, so that tests can run them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")


def code_blocks(page, language=None):
    """The fenced blocks of a page such as "docs/triton.md", in order."""
    blocks = _BLOCK.findall((ROOT / page).read_text())
    return [code for written_in, code in blocks if language in (None, written_in)]


def write_examples(page, folder):
    """Save each block whose first line is a comment with a file's name. Returns the names."""
    files = {named[1]: code for code in code_blocks(page) if (named := _FILE_NAME.match(code))}
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
    return list(files)


def commands(page, program):
    """The arguments of each line that starts `program`, in the page's `sh` blocks."""
    lines = "".join(code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = [shlex.split(line, comments=True) for line in lines]
    return [words[1:] for words in split if words[:1] == [program]]
