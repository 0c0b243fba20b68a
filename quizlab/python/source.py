"""Parsing of pasted Python, with the offsets of its `ast` nodes in the original text."""

import ast
import re
import warnings
from dataclasses import dataclass
from itertools import accumulate

from quizlab.expression.tree import Span
from quizlab.messages import Message
from quizlab.notation.errors import ReadError
from quizlab.python.desugaring import desugar_module

MAX_SOURCE_LENGTH = 40_000
_PROMPT_PATTERN = re.compile(r"\s*(?:>>>|\.\.\.:?|In \[\d*\]:)(?: |$)")
_SESSION_PATTERN = re.compile(r"(?m)^\s*(?:>>> |In \[\d*\]: )")
_NON_CODE_LINE_PATTERN = re.compile(
    r"\s*(?:```[\w{}.=, -]*$|%%?(?:matplotlib|time|load_ext|autoreload|config|tab)|!pip )"
)
# Python 2's `print` statement, if it is complete on its line.
_PRINT_STATEMENT_PATTERN = re.compile(r"^(\s*print) (?![ (=])(?!.*(?:[\"']{3}|[(%\\]$))([^#;]+)$")
_SPACE_REPLACEMENTS = str.maketrans("\xa0\u3000\ufeff\u200b\r\f", "      ")
_BLOCK_HEADER = "if 1:\n"
_MAX_QUOTE_LENGTH = 60


@dataclass(frozen=True)
class Source:
    text: str
    statements: tuple[ast.stmt, ...]
    # For each line that was parsed: its code, and the offset in `text` of the first character of that code.
    lines: tuple[tuple[str, int], ...]
    # The text that was parsed in place of each `^`.
    caret: str
    # Whether each parameter is taken to be a matrix. Otherwise shapes are unknown.
    has_matrix_parameters: bool = False

    def get_span(self, node: ast.AST) -> Span:
        if not isinstance(node, ast.expr | ast.stmt | ast.arg):
            return 0, len(self.text)
        return (
            self._get_offset(node.lineno, node.col_offset),
            self._get_offset(node.end_lineno or node.lineno, node.end_col_offset or 0),
        )

    def get_line_number(self, span: Span) -> int:
        return self.text.count("\n", 0, span[0]) + 1

    def quote_span(self, span: Span) -> str:
        """Return the first line of the text in `span`, truncated for use in a message."""
        return self.text[slice(*span)].partition("\n")[0].strip()[:_MAX_QUOTE_LENGTH]

    def _get_offset(self, line_number: int, byte_offset: int) -> int:
        code, start = self.lines[line_number - 1]
        if code.isascii() and "^" not in code:
            return start + byte_offset
        ends = accumulate(len(character.replace("^", self.caret).encode()) for character in code)
        return start + sum(end <= byte_offset for end in ends)


def parse_source(text: str, *, caret_is_power: bool = False) -> Source:
    """Parse `text`, ignoring Markdown fences, REPL prompts and outputs, and a common indentation.

    Raise `ReadError` at the syntax error if `text` is not valid Python.
    """
    if len(text) > MAX_SOURCE_LENGTH:
        raise ReadError(Message("read.too_long", limit=MAX_SOURCE_LENGTH), (MAX_SOURCE_LENGTH, len(text)))
    lines = _restore_first_indentation(_extract_code_lines(text))
    first_code = next((code for code, _ in lines if code.strip() and not code.lstrip().startswith("#")), "")
    is_indented = first_code[:1].isspace()
    caret = "**" if caret_is_power else "^"
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(_BLOCK_HEADER * is_indented + "\n".join(code for code, _ in lines).replace("^", caret))
        desugar_module(module)
    except SyntaxError as error:
        code, start = lines[max(0, min((error.lineno or 1) - is_indented, len(lines)) - 1)]
        raise ReadError(
            Message("python.syntax", cause=error.msg), (start + len(code) - len(code.lstrip()), start + len(code))
        ) from None
    except ValueError, RecursionError, MemoryError:
        raise ReadError(Message("python.too_complex"), (0, len(text))) from None
    statements = module.body
    if is_indented and isinstance(block := statements[0], ast.If):
        statements = [*block.body, *statements[1:]]
    return Source(text, tuple(statements), (*[("", 0)] * is_indented, *lines), caret)


def _restore_first_indentation(lines: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Return `lines` with the first statement indented like the others, if its own indentation was not copied."""
    indices = [index for index, (code, _) in enumerate(lines) if code.strip() and not code.lstrip().startswith("#")]
    widths = [len(lines[index][0]) - len(lines[index][0].lstrip()) for index in indices]
    if len(indices) < 2 or widths[0] or not min(widths[1:]):
        return lines
    code, start = lines[indices[0]]
    is_header = code.partition("#")[0].rstrip().endswith((":", ",", "(", "\\"))
    is_lost = not is_header or (code.endswith(":") and min(widths[1:]) < widths[1])
    padding = lines[indices[1]][0][: min(widths[1:])] if is_lost else ""
    return [*lines[: indices[0]], (padding + code, start - len(padding)), *lines[indices[0] + 1 :]]


def _extract_code_lines(text: str) -> list[tuple[str, int]]:
    """Return the code in each line of `text`, with its offset. A line that holds no code becomes empty."""
    raw_lines = text.translate(_SPACE_REPLACEMENTS).split("\n")
    is_session = bool(_SESSION_PATTERN.match(text.lstrip().removeprefix("```python").removeprefix("```")))
    lines = []
    for line, start in zip(raw_lines, accumulate((len(line) + 1 for line in raw_lines), initial=0), strict=False):
        if is_session and (prompt := _PROMPT_PATTERN.match(line)):
            lines.append((line[prompt.end() :].rstrip(), start + prompt.end()))
        else:
            # In a session, a line without a prompt is output, unless it is a statement.
            is_output = is_session and not line[:1].isspace() and not re.match(r"[\w.\[\]]+ *[-+*/]?=", line)
            is_code = not is_output and not _NON_CODE_LINE_PATTERN.match(line)
            code = _PRINT_STATEMENT_PATTERN.sub(r"\1(\2)", line.rstrip()) if is_code else ""
            column = int(start == 0 and text.startswith("\ufeff"))
            lines.append((code[column:], start + column))
    return lines
