"""Finds the phrases that name a derivative or an optimum as the subject of the next expression."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from quizlab.expression.tree import Span

_START = (
    r"(?:^|(?<=[,;.。:])) *(?:(?:so|then|thus|hence|therefore|and|now|next|finally),? +"
    r"|所以|因此|故|则|于是|此时|然后)*"
)
_VARIABLE = r"(?P<variable>\\?[A-Za-zα-ω]+(?:_?\d|_[a-z])?)"
# The length limit keeps the search linear in the length of a row.
_FUNCTION = (
    r"(?P<function>(?:(?! (?:the|this|it|both|at|is|and|with|again|once|twice)\b|\. )"
    r"[^,;:=<>≤≥\u4e00-\u9fff]){1,120}?)"
)
_RESPECT = rf"(?: +(?:with respect to|w\.r\.t\.?|wrt|in|by) +{_VARIABLE})?"
_COPULA = r" +(?:is|equals)(?: (?:then|therefore|just|simply|equal to|given by))*:?(?= )"
_CHINESE_START = rf"(?:其|它|函数)? *{_FUNCTION}?? *(?:(?:对|关于) *{_VARIABLE} *)?"
_DERIVATIVE_PHRASES = tuple(
    re.compile(rf"{_START}(?P<phrase>{pattern})", re.IGNORECASE)
    for pattern in (
        rf"(?:the|its)(?: first| second| partial)* (?:derivative|gradient|slope|hessian)(?: of {_FUNCTION})?"
        rf"{_RESPECT}{_COPULA}",
        rf"(?P<verb>differentiating|taking the (?:partial )?(?:derivative|gradient)(?: of)?)(?: {_FUNCTION})??"
        rf"(?: once more| again| once| twice)?{_RESPECT},? (?:gives|yields|we (?:get|obtain|have))(?: us)?:?",
        rf"{_CHINESE_START}的?(?:[一二]阶)?(?:偏导数?|导数|梯度|(?:切线)?斜率)(?:[是为]|等于)",
        rf"{_CHINESE_START}再?次?(?P<verb>求)(?:[一二]阶)?(?:偏?导数?|梯度)(?:,?可?得到?:?|:)",
    )
)
# "At x = 1 the slope is" has no punctuation before its subject.
_SUBJECT_AFTER_POINT = re.compile(rf"(?<=\d )(?P<phrase>the (?:derivative|gradient|slope){_COPULA})")
_OPTIMUM_PHRASE = re.compile(
    rf"{_START}(?P<phrase>(?:the|its) m(?:in|ax)imum(?: value)?(?: of (?P<function>\S+))?{_COPULA}(?! +(?:at|att))"
    r"|(?:其|它的|(?P<name>[A-Za-z]) *的)?最[大小]值(?:[是为]|等于))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Subject:
    span: Span
    kind: Literal["derivative", "min", "max"]
    # The source text of the function and of the variable. Each is empty if it is implicit.
    function: str = ""
    variable: str = ""
    order: int = 1
    # True for "differentiating gives" and "its derivative is", which act on the previous line as it stands.
    is_operation: bool = False
    # False for a verb, which may act on both sides of an equation.
    is_noun: bool = True


def iter_subjects(row: str) -> Iterator[Subject]:
    """Yield each subject in `row`. Its span ends where its value starts."""
    for pattern in (*_DERIVATIVE_PHRASES, _SUBJECT_AFTER_POINT):
        for match in pattern.finditer(row):
            function, variable, verb = (match.groupdict().get(name) or "" for name in ("function", "variable", "verb"))
            order = 2 if re.search(r"second|hessian|twice|二阶", match["phrase"], re.IGNORECASE) else 1
            is_repeated = bool(re.search(r"again|once more|再", match["phrase"]))
            is_operation = bool(verb) and (is_repeated or (not variable and "二阶" not in match["phrase"]))
            is_operation |= order == 1 and not variable and match["phrase"].lower().startswith(("its", "它", "其"))
            yield Subject(match.span("phrase"), "derivative", function.strip(), variable, order, is_operation, not verb)
    for match in _OPTIMUM_PHRASE.finditer(row):
        kind: Literal["min", "max"] = "min" if re.search("minimum|小", match["phrase"].lower()) else "max"
        yield Subject(match.span("phrase"), kind, match["function"] or match["name"] or "")
