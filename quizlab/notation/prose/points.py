"""Recognizes the sentences that evaluate a quantity at a point, such as "the slope at x = 2 is 12"."""

import re
from typing import Literal

_NUMBER = r"[-−]?(?:\d+(?:\.\d+)?|\d*(?:π|\\?pi))(?:/\d+)?"
_POINT = rf"(?:(?P<variable>\\?[A-Za-zα-ω]+) *= *)?{_NUMBER}"
_FORMULA = r"[^\s,;:=<>≤≥\u4e00-\u9fff]{1,30}"
_VALUE = r"(?P<value>(?:(?![a-z]{2,} )[^,;:=<>≤≥。\u4e00-\u9fff])*?[^\s.,;。\u4e00-\u9fff])(?= *[.。]? *$)"
_START = r"(?:^|(?<=[,;.。:])) *(?:(?:so|then|thus|hence|therefore|and|now),? +|所以|因此|故|则|于是)?"
_QUANTITY = r"(?:the|its)(?: first| second)? (?:slope|derivative|gradient|value)"
_CHECK = r"(?:(?:sanity )?check|test|try|(?:for )?example|e\.g\.|验证|检验|例如) *[:,]? *"
_EVALUATION_PREFIX = re.compile(
    rf"{_START}(?:{_CHECK}|evaluat(?:ing|ed?)(?: this| it)? at +|at the point +)", re.IGNORECASE
)
_POINT_SUFFIX = re.compile(r" *[处时]")
_RESULT_VERB = re.compile(r",? +(?:gives|yields|we (?:get|obtain|have))\b| *[,:]")
_SUBSTITUTED_NUMBER = re.compile(
    rf"(?:plug(?:ging)? in|substitut(?:e|ing)|代入) *{_NUMBER}(?! *[\w=(^*/+−-]*[=(^])[ ,得]", re.IGNORECASE
)
_EVALUATIONS = (
    re.compile(
        rf"{_START}(?:{_QUANTITY}(?: of {_FORMULA})?|(?![a-z]{{3}}){_FORMULA})"
        rf"(?P<place> (?:evaluated )?at (?:the point )?(?P<point>{_POINT}))(?P<predicate> (?:is|equals) +{_VALUE})",
        re.IGNORECASE,
    ),
    re.compile(
        rf"{_START}(?:它|{_FORMULA} *)?(?P<place>在点?(?P<point> *{_POINT} *)[处时],?)"
        rf"(?P<predicate> *(?:{_FORMULA} *)??的?(?:[一二]阶)?(?:导数|梯度|(?:切线)?斜率|值)?(?:[是为]|等于) *{_VALUE})"
    ),
)


def move_points_last(row: str) -> str:
    """Return `row` with each "y at x = 2 is 4" reordered as "y is 4 at x = 2", at the same length."""
    for pattern in _EVALUATIONS if re.search(r" at |在", row) else ():
        row = pattern.sub(_move_point_last, row)
    return row


def is_bare_point(preceding_text: str, formula: str, following_text: str) -> bool:
    """Return whether `formula` is a number that ends its sentence as the 0 of "y is 1 at 0" does."""
    is_number = preceding_text.strip() in ("at", "当") and re.fullmatch(_NUMBER, formula)
    return bool(is_number and re.match(r" *(?:[,;.。]|$)", following_text))


def has_substituted_number(sentence: str) -> bool:
    """Return whether `sentence` substitutes a number for a symbol that it does not name, as "plugging in 2" does."""
    return bool(_SUBSTITUTED_NUMBER.search(sentence))


def classify_point(preceding_text: str, formula: str, following_text: str) -> Literal["chosen", "unclear"] | None:
    """Return whether the words around `formula`, such as `x = 2`, choose a point at which to evaluate what follows.

    It is "unclear" if they locate something at the point, but are not understood.
    """
    if not re.fullmatch(r"\\?[A-Za-zα-ω]+ *=[^=]+", formula):
        return None
    if _POINT_SUFFIX.match(following_text):
        return "chosen" if re.fullmatch(rf"{_START}(?:{_CHECK})?(?:在点?)? *", preceding_text) else "unclear"
    if _RESULT_VERB.match(following_text) and _EVALUATION_PREFIX.fullmatch(preceding_text):
        return "chosen" if re.search(rf"= *{_NUMBER}$", formula) else None
    is_located = re.search(r"\bat +$", preceding_text) and re.match(r" +(?:is|equals)\b", following_text)
    return "unclear" if is_located else None


def _move_point_last(match: re.Match[str]) -> str:
    if re.search(re.escape(match["variable"] or "") or "[txwzθ]", re.sub("exp|sqrt", "", match["value"])):
        return match[0]
    subject = match.string[match.start() : match.start("place")]
    condition = f" 当{match['point']}" if match["place"].startswith("在") else f" at {match['point']}"
    return f"{subject}{match['predicate']}{condition}".ljust(len(match[0]))
