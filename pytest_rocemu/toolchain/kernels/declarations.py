"""Which names a text of C or C++ declares at file scope, as far as its punctuation shows."""

import re
from collections.abc import Iterable

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_TOKEN = re.compile(r"\w+|::|\(\s*[*&]|\S")
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|alignas|__align__|__launch_bounds__) \( ")
_TEMPLATE_ARGUMENTS = re.compile(r"< [^<>;{]*> ")
_INITIALIZER = re.compile(r"= (?!(?:= )?\( \{)[^;,]*")  # not the end of an operator's name
_DECLARED = re.compile(
    r"(?:(?<=[\w*&,{] )(?<!operator )(?<!public )(?<!namespace )([A-Za-z_]\w*)(?= (?:[({;,\[] |: ))"
    r"|using (?:\w* ?:: )+(\w+) ;)"
)
_KEYWORDS = {"struct", "union", "enum", "class", "decltype", "static_assert"}


def without_comments(text: str) -> str:
    """Each string or character literal becomes an empty string."""
    return _COMMENT_OR_LITERAL.sub(lambda found: " " if found[0][0] == "/" else '""', text)


def outline(code: str) -> set[str]:
    """The statements at file scope, with one opening bracket in place of each bracketed part."""
    code = _DIRECTIVE.sub("", code)
    opened = "".join(f"|{name} " for name in re.findall(r"using\s+namespace\s+(\w+)", code))
    is_transparent = re.compile(rf'(?:extern " "|namespace (?:{opened}))\s?$').search
    kept: list[str] = []
    depth = 0
    for token in _TOKEN.findall(code):
        if token in ")]}":
            depth = max(depth - 1, 0)
        elif depth:
            depth += token[0] in "([{"
        elif token == "{" and is_transparent(" ".join(kept[-3:]) + " "):
            kept.append(";")
        else:
            kept.append(token)
            depth += token[0] in "([{"
    text, nested = _ATTRIBUTE.sub("", " ".join(kept) + " "), 1
    while nested:
        text, nested = _TEMPLATE_ARGUMENTS.subn("", text)
    return set(re.split(r"(?<=; )|(?<=\( \{ )", _INITIALIZER.sub("", text)))


def declared_names(statements: Iterable[str]) -> set[str]:
    """Those that the statements of an outline declare."""
    return {new or used for text in statements for new, used in _DECLARED.findall(text)} - _KEYWORDS
