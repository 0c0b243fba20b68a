"""Cues: what the prose before a formula says about that formula.

Every function takes text only, so that a formula's cue never depends on whether the formula is true.
"""

import re
from typing import Literal

from quizlab.notation.prose.points import move_points_last

# The cue of an equation or inequality:
#   assumption   it is assumed: "suppose", "已知"
#   definition   it introduces a name or a value: "let", "set", "where", "令"
#   condition    it restricts another formula: "if", "for", "当"
#   reason       it is cited for another formula: "since", "根据"
#   aim          it is announced, but not asserted: "we want"
#   thesis       it is asserted by the derivation as a whole: "show that"
#   equivalence  it is equivalent to the previous relation
# The cue of an expression:
#   value        it equals the previous expression: "which gives", "化简得"
#   topic        it starts a new chain: "consider", "同理"
#   operand      it is mentioned, but nothing is asserted: "divide by", "两边减去"
#   unknown      the prose may assert something about it, and is not understood
type Cue = Literal[
    "none", "assumption", "definition", "condition", "reason", "aim", "thesis", "equivalence", "value", "topic",
    "operand", "unknown",
]  # fmt: skip

EQUIVALENCE_ARROW = r"<==?>|<->|[⇔⟺↔]|\\(?:iff|(?:L|Longl)eftrightarrow)(?![A-Za-z])"
_MAX_CUE_LENGTH = 80
_EQUIVALENCE = (
    rf"{EQUIVALENCE_ARROW}|\b(?:equivalent(?: to(?: saying)?(?: that)?|ly)|if and only if|iff|the same as"
    r"|(?:the same thing|tantamount) (?:as|to)|(?:amounts to|the same as) saying(?: that)?"
    r"|necessary and sufficient(?: condition is| that)"
    r"|(?:exactly|precisely) (?:if|when))|相当于|等同于|同解于|充分必要条件[是为]"
    r"|等价(?:于|地|为)?|当且仅当|充要条件[是为]|解集[是为]|\bsolution set is"
)
_PHRASE_START = (
    r"(?:^|[,;.:。(\[*]) *(?:(?:now|we(?: are| may| can| will)?|also|and|but|further(?:more)?|first|then|next"
    r"|let(?: us|'s)|wlog) +|[再又先并且现]|我们|不妨)*"
)
_ROOT_LOCATION = r"(?<!to )(?<!non-)(?<!not )\b(?:zero|vanishes)(?: exactly| only| precisely)? (?:at|when|for|iff?)"
_COPULA = r"\b(?:is|are|was|be|equals?)|[是为]|等于"


def _compile_suffix(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})[ :*]*$", re.IGNORECASE)


_RELATION_CUES: dict[Cue, re.Pattern[str]] = {
    "equivalence": _compile_suffix(rf"(?<!zero )(?<!vanishes )(?<!为零)(?:{_EQUIVALENCE}),?"),
    "none": _compile_suffix(
        r"\b(?:(?:given|followed|expressed) by|(?:up|left|us) with|solv(?:e|ing) for|only (?:if|when))|仅当"
        rf"|{_ROOT_LOCATION}"
    ),
    "assumption": _compile_suffix(
        rf"{_PHRASE_START}(?:(?:assum(?:e|ing|ptions?)|suppos(?:e|ing)|given|premises?|provided)(?: also)?(?: that)?"
        r"(?: also)?|假设|假定|已知(?:条件)?|条件|前提)"
    ),
    "definition": _compile_suffix(
        r"\b(?:let(?:ting)?|set(?:ting)?|denote|defin(?:e|ing)|where|with|put(?:ting)?|choos(?:e|ing)|pick(?:ing)?"
        r"|tak(?:e|ing))|(?<!假)设|令|记|定义|其中|取"
    ),
    "condition": _compile_suffix(r"\b(?:for(?: all| any| every)?|if|when(?:ever)?|at)|当|若|如果"),
    "reason": re.compile(
        rf"(?:\b(?:since|because|by|from|us(?:e|ing)|substitut(?:e|ing)|plug(?:ging)? in|recall(?: that)?)"
        rf"|{_PHRASE_START}(?:as|into)|\b(?:substitut|plug|insert)[a-z ]* into|因为|由于|由|根据|利用|代入|将|把|∵) *$",
        re.IGNORECASE,
    ),
    "aim": _compile_suffix(r"\b(?:goal|aim|want)|目标"),
    "thesis": _compile_suffix(r"\b(?:claim\.?|(?:show|prove|derive)(?: that)?)|求证|要证明?|证明"),
}
_VALUE_CUE = _compile_suffix(
    rf"(?:(?:{_COPULA})(?: just| simply| exactly| identically)?|{_EQUIVALENCE}"
    r"|\b(?:gets?|getting|got|gives?|giving|yield(?:s|ing)?|obtain(?:s|ing)?|becomes?"
    r"|leav(?:es|ing)|finds?|produces?|answer|result|solution|namely|i\.e\.|(?:up|left|us) with|arrive at|given by"
    r"|(?:equal|simplif|reduc|expand|lead|evaluat|amount|com|collaps|cancel)[a-z]* (?:down )?to"
    r"|(?:(?:re)?writ|express|recogni[sz])[a-z]*(?: it| this)? as|(?:factor[a-z]*|turns?) (?:as|into)|in other words"
    r"|(?:works?|comes?) out (?:to|as)|(?:sums|converges|adds up|boils down) to|or simply|cancels?(?: out)? except"
    r"|(?:that|it)['’]s|reads|is nothing but|is (?:just |exactly |precisely )?the (?:sigmoid|softplus)(?: function)?)"
    r"(?: us| just| simply| exactly)?"
    r"|得到?|得出|即|[变化写]成|写作|只?剩下?|收敛[于到]|答案|结果),?"
)
_TOPIC_CUE = _compile_suffix(
    r"\b(?:consider|m(?:in|ax)imi[sz](?:e|ing)|(?:start|begin)(?:ing)? (?:with|from)|similarly|likewise|separately"
    r"|on the other hand|objective|loss),?|(?:考虑|最[小大]化|同理|同样|另一方面|目标函数),?"
)
_CONNECTIVE = _compile_suffix(
    r"^|[,;.:。(\[⇒⟹∴→>]|\\[A-Za-z]+|\b(?:so|then|thus|hence|therefore|finally|now|next|also|and|or|that|have|has)"
    r"|\b(?:means|implies)"
    r"|\b(?:the (?:optimal )?value of|in particular|clearly|obviously|consequently)"
    r"|\bthe (?:integral|limit|sum|expression|product|quantity|probability|ratio)"
    r"|所以|因此|于是|从而|故|则|那么|可知|有"
)
_INSTRUCTION = re.compile(
    r"\b(?:add|subtract|multipl|divid|factor|expand|cancel|substitut|plug|mov|collect|regroup|group|isolat|solv|tak"
    r"|differentiat|appl|us(?:e|ing)|pull|replac|eliminat|evaluat|comput|simplif|rewrit|combin|rais|squar|complet)"
    r"|\b(?:by|of|from|since|because|respect to|w\.r\.t\.?) *$"
    r"|[除乘加减对把将求消约移由]|代入|提取|提出|展开|化简|关于|根据|利用|因为|合并",
    re.IGNORECASE,
)
_ASSIGNMENT_VERB = re.compile(r"\b(?:set|setting|let|put|equat(?:e|ing))\b|[令置]|(?<![即假纵])使(?!用)", re.IGNORECASE)
# Operations whose result differs from the previous expression.
_OPERATION = re.compile(
    r"\b(?:differentiat|derivative|gradient|slope|integra|squaring|square of|root|log|exponentiat|limit|divid|invers"
    r"|invert|reciprocal|(?<!non-)(?<!never )negat"
    r"|halv|doubl|transpos|m(?:in|ax)im|multipl[a-z]* (?:it |this )?by|adding|subtracting)"
    r"|hessian|求导|偏导|导数|梯度|微分|积分|对数|极限|倒数|开方|转置|最[小大]|除以|乘以|加上|减去",
    re.IGNORECASE,
)
_CITED_RULE = re.compile(r"(?:\b(?:using|by) the|根据|利用)[^,]*(?:formula|identity|公式|性质),", re.IGNORECASE)
_VALUE_PRESERVING_OPERATION = re.compile(r"numerator|top and bottom|and subtracting|分子", re.IGNORECASE)
_NUMBER_WORD = r"one|two|three|four|five|six|seven|eight|nine|ten"
_MODIFIER_BEFORE = re.compile(
    r"(?:\b(?:not|never|cannot|false|isn't|doesn't)\b(?! only)[a-z ]*|\b(?:twice|half(?: of)?|minus|negative"
    r"|approximately|roughly|proportional to|two|three|four|five|six|seven|eight|nine|ten|double|triple|nor)"
    r"|不是|并非|不能得[到出]|推不出|约等于|正比于|负的?|根号"
    r"|\bconversely,?|反之,?|反过来,?) *$",
    re.IGNORECASE,
)
_MODIFIER_AFTER = re.compile(
    r" *(?:(?:times|plus|minus|over|squared|cubed|divided by|multiplied by|to the (?:power|\w+th)|percent"
    r"|hundred|thousand|[mb]illion"
    r"|(?:is|equals) (?:false|wrong|impossible|not true)|does not hold)\b"
    r"|的(?:平方|立方|倒数|一半|相反数|.{1,2}[倍次])|[倍百千万亿加减乘除]|不成立)",
    re.IGNORECASE,
)
_RELATION_WORDS = {
    "!=": r"(?:is|are) not(?: equal to)?|does not equal|不等于|不[是为]",
    ">=": r"(?:is |must be )?(?:at least|no less than|bounded below by|greater than or equal to)"
    r"|大于或?等于|不小于|至少[是为]?",
    "<=": r"(?:is |must be )?(?:at most|no more than|bounded above by|less than or equal to)"
    r"|小于或?等于|不大于|不超过|至多[是为]?",
    ">": r"(?:is|must be) (?:(?:greater|larger|more|bigger) than|above)|exceeds|(?:恒|必?须?)大于",
    "<": r"(?:is|must be) (?:(?:less|smaller) than|below)|(?:恒|必?须?)小于",
    "=": r"(?:is|must|will|should|has to|turns out to)(?: be)?"
    r"(?: equal(?: to)?| just| simply| exactly| given by)?|equals|becomes"
    r"|(?:simplifies|reduces|expands) to|(?:的(?:最优)?值)?(?:[就应]|只能|必须|应该|一定)?(?:是|为|等于)",
}
_SIGN_WORDS = {
    "=0": r"(?:is|equals|must be) zero|vanishes|[是为]零|等于零",
    ">0": r"(?:is|must be)(?: always| strictly)* positive|恒?[是为]正数?",
    "<0": r"(?:is|must be)(?: always| strictly)* negative|恒?[是为]负数?",
    ">=0": r"(?:is|must be)(?: always)? non-?negative|is never negative|恒?[是为]非负数?",
}
_PREDICATE = re.compile(rf" *(?:{_COPULA}|\b(?:gives|becomes|holds)\b)", re.IGNORECASE)
_PROPERTY = re.compile(
    r" *(?:is|are|[是为]) *(?:an? |strictly |always |still )*(?:convex|concave|constant|scalar|vector|matrix|smooth"
    r"|symmetric|invertible|(?:in|de)creasing|monoton|linear|quadratic|independent|common|[凸凹]|常数|标量|对称|可逆|单调)",
    re.IGNORECASE,
)
# The invertibility of a matrix is reported as a side condition wherever its inverse is written.
_MENTION_PREDICATE = re.compile(
    r" *(?:(?:is invertible|可逆)(?= *[,时])|项?(?:可以)?(?:[约消][掉去]|相?抵消)|(?:terms? )?cancels?\b(?! to))"
)
_NUMBER_PREDICATE = re.compile(
    rf" *(?:is|equals) (?:minus |negative )?(?:{_NUMBER_WORD})\b(?! *[a-z])"
    r"| *(?:[是为]|等于)负?[一二三四五六七八九十]+(?!\w)"
)
_COMPARATIVE = _compile_suffix(r"\bis (?:[a-z]+ than|at (?:most|least)|above|below)|[大小]于")
_PRONOUN = re.compile(
    r" *(?:(?:so|and|therefore|hence|thus),? )?(?:which|this|it|that|the (?:result|expression|right(?:.hand)? side)) +"
    r"| *(?:所以|故|因此|于是|从而)?(?:结果|[上该此原]式|它|右[边式]|(?=不超过|不[大小]于))",
    re.IGNORECASE,
)
_LEADING_REASON = re.compile(r" *(?:(?:since|because|by|using|dropping)\b|因为|由于|根据)[^,]{1,80},", re.IGNORECASE)
_APPROXIMATION_WORDS = re.compile(
    r"(?:^ *|, *)(?:(?:which|this) is|or) (?:approximately|roughly|about)(?= +[-−]?\d)|(?:^ *|, *)大?约(?:等于|[是为])",
    re.IGNORECASE,
)
_BOUND = r"[-−]?[\w./]+"
_INTERVAL_WORDS = (
    re.compile(rf"(?<![^ ])([^\W\d_]) (?:is|lies|must (?:be|lie)) between ({_BOUND}) and ({_BOUND})(?=\.? *$)"),
    re.compile(rf"([A-Za-zα-ω]) *(?:在|介于) *({_BOUND}?) *[和与到] *({_BOUND}?) *之间"),
)
_RELATIVE_PRONOUN = re.compile(r"(?<=\S), which +(?=is )")
_INFERENCE = _compile_suffix(
    r"(?:\b(?:then|so|thus|hence|therefore|it follows that)|[⇒⟹∴]|=>|\\implies|\\Rightarrow|则|那么|所以|因此|于是|故)"
    r",?(?: we have|有)?|\bwe (?:get|obtain)|可得|可知|得到"
)
_REJECTION = re.compile(r"\b(?:reject|discard|extraneous|impossible|invalid|false|wrong)|舍|不是解|增根", re.IGNORECASE)
_SOLUTION_SUBJECT = _compile_suffix(
    r"^\W*(?:(?:so|then|thus|hence|therefore),? |所以|因此|故)?"
    r"(?:(?:the |my )?(?:final )?(?:solution|answer|root)(?: is|:)|(?:答案|解|根)[是为]|答案?:)"
)
_ROOT_LIST_SUBJECT = _compile_suffix(
    r"^\W*(?:(?:so|then|thus|hence|therefore),? |所以|因此|故)?"
    r"(?:the (?:two )?(?:roots|solutions) are|两个?[根解][是为])"
)
# A noun that may name the previous expression or only a part of it, as in "the inner function is".
_NOUN_SUBJECT = _compile_suffix(
    r"\b(?:the|an?|its) (?:[a-z-]+ ){0,2}(?!(?:result|answer|expression|side|sum|product|integral|limit|value|form) )"
    r"[a-z-]+ is|(?:函数|[项母子]|[系指常]数)[是为]"
)
_OPERATOR_SUBJECT = _compile_suffix(
    r"^\W*(?:(?:so|then|thus|hence|therefore),? |所以|因此|故)?(?:the |[该此原])?"
    r"(?:(?P<integral>integral|定?积分)|limit|极限)(?: is| equals| evaluates to|的?值?(?:[是为]|等于))"
)
_CASE_START = re.compile(r"\W*(?:(?:so|now|then|and|but),? )?(?:(?:for|if|when|at)\b|[当若]|如果)", re.IGNORECASE)
_OPTIMUM = re.compile(r"m(?:in|ax)im|optim|vanish|is zero|stationary|最[小大优]|极[小大值]|驻点", re.IGNORECASE)
_REWRITING_VERB = re.compile(r"simplif|expand|factor|combin|collect|rearrang|展开|化简|合并|整理", re.IGNORECASE)
_SOLUTION_WORD = re.compile(r"answer|sol(?:ution|v)|答案|(?<!分)解", re.IGNORECASE)
_EQUIVALENCE_WORD = re.compile(r"\bequivalent|等价", re.IGNORECASE)
_RESULT_PREDICATE = re.compile(r" *(?:is (?:the|our) (?:final )?(?:answer|result)|即?[是为](?:所求|答案|结果))")
_EXTREMUM_BEFORE = re.compile(
    r"\W*(?:(?:so|thus|hence|therefore|and),? |所以|因此|故)?"
    r"(?:the (?:m(?:in|ax)imum (?:is|occurs|lies)(?: attained)? at|m(?:in|ax)imi[sz]er is)|[最极][大小]值点[是为]) *",
    re.IGNORECASE,
)
_EXTREMUM_AFTER = re.compile(
    r" *(?:is (?:the|a)(?: local)? m(?:in|ax)im(?:um|i[sz]er)|[是为][最极][大小]值点|[时处]取得?[最极][大小]值)[ .。]*"
)
# A note of when a bound holds with equality.
EQUALITY_NOTE = (
    r"(?:\b(?:with )?equality(?: (?:holds?|holding|occurs|(?:is )?(?:attained|achieved|reached)))?(?: only| exactly)?"
    r" (?:iff?|when|at|for)\b|\b(?:attained|achieved|tight) (?:iff?|when|at|for)\b|等号(?:成立)?(?:当|在|的?条件))"
    r"(?:(?! (?:so|hence|thus|therefore|which) |所以|因此|从而|故)[^,;。()]|\([^()]*\))*"
    r"|(?:(?:当且仅当|仅?当|在)[^,;。]{0,80}?|(?<![^(,;。]) ?[A-Za-zα-ω](?: *= *[A-Za-zα-ω\d./−-]+)+ *时)"
    r",? *(?:取得?到?等号?|等号成立)"
)


def get_relation_cue(preceding_text: str) -> Cue:
    """Return the cue of the equation or inequality that follows `preceding_text`."""
    suffix = preceding_text[-_MAX_CUE_LENGTH:]
    return next((cue for cue, pattern in _RELATION_CUES.items() if pattern.search(suffix)), "none")


def get_expression_cue(preceding_text: str, following_text: str, *, is_name: bool) -> Cue:
    """Return the cue of the expression between `preceding_text` and `following_text`.

    `is_name` is true for a single symbol, which prose can mention without asserting anything.
    """
    suffix = preceding_text[-_MAX_CUE_LENGTH:]
    continues_sentence = bool(re.match(r" *[^\W\d_]", following_text))
    if _RESULT_PREDICATE.match(following_text):
        return "value"
    if _NUMBER_PREDICATE.match(following_text) or _COMPARATIVE.search(suffix):
        return "unknown"
    if (is_name and continues_sentence) or _MENTION_PREDICATE.match(following_text):
        return "operand"
    if _TOPIC_CUE.search(suffix):
        return "topic"
    if _VALUE_CUE.search(suffix):
        return "value"
    if _CONNECTIVE.search(suffix):
        if _PROPERTY.match(following_text):
            return "operand"
        return "unknown" if _PREDICATE.match(following_text) else "none"
    return "operand" if is_name or _INSTRUCTION.search(re.split(r"[,;:。]", suffix)[-1]) else "unknown"


def is_connective(text: str) -> bool:
    """Return whether `text` is empty or ends in a word or a mark after which a new statement starts."""
    suffix = text[-_MAX_CUE_LENGTH:]
    return bool(_CONNECTIVE.search(suffix) or _VALUE_CUE.search(suffix)) or get_relation_cue(suffix) != "none"


def is_case_hypothesis(sentence: str) -> bool:
    """Return whether `sentence` starts with a hypothesis, as "if x < 0" does, and does not locate an optimum."""
    return bool(_CASE_START.match(sentence)) and not has_optimum_word(sentence)


def has_optimum_word(text: str) -> bool:
    return bool(_OPTIMUM.search(text))


def has_inference_word(preceding_text: str) -> bool:
    """Return whether `preceding_text` ends in a word such as "then", which introduces a consequence."""
    return bool(_INFERENCE.search(preceding_text[-_MAX_CUE_LENGTH:]))


def has_rejection_word(text: str) -> bool:
    """Return whether `text` denies a formula, as "(rejected)" after a root does."""
    return bool(_REJECTION.search(text)) and not re.search(r"(?:negative|other) root|负[根值]", text)


def is_solution_subject(preceding_text: str) -> bool:
    """Return whether the whole of `preceding_text` names the solution as the subject of the next expression."""
    return bool(_SOLUTION_SUBJECT.match(preceding_text))


def is_root_list_subject(preceding_text: str) -> bool:
    """Return whether the whole of `preceding_text` introduces a list of values, as "the roots are" does."""
    return bool(_ROOT_LIST_SUBJECT.match(preceding_text))


def is_root_location(preceding_text: str) -> bool:
    """Return whether `preceding_text` says that a quantity is 0 at the next formula."""
    return bool(re.search(rf"{_ROOT_LOCATION} *$", preceding_text, re.IGNORECASE))


def has_derivative_word(text: str) -> bool:
    return bool(re.search(r"\b(?:derivative|gradient|slope)\b", text, re.IGNORECASE))


def get_operator_subject(sentence: str) -> Literal["integral", "limit"] | None:
    """Return the operator that the whole of `sentence` names as its subject, as "the integral equals" does."""
    match = _OPERATOR_SUBJECT.match(sentence)
    return match and ("integral" if match["integral"] else "limit")


def has_noun_subject(sentence: str) -> bool:
    """Return whether `sentence` ends in a subject that need not be the previous expression."""
    return bool(_NOUN_SUBJECT.search(sentence[-_MAX_CUE_LENGTH:]))


def refers_to_expression(text: str) -> bool:
    """Return whether `text` speaks of the previous expression, as "this is" does, rather than of a solution."""
    return bool(_PRONOUN.match(text) or has_rewriting_verb(text)) and not _SOLUTION_WORD.search(text)


def has_rewriting_verb(text: str) -> bool:
    """Return whether `text` has a verb such as "simplify", whose object may be either its input or its result."""
    return bool(_REWRITING_VERB.search(text))


def get_extremum(preceding_text: str, following_text: str) -> Literal["minimum", "maximum"] | None:
    """Return the extremum that the whole of `preceding_text` or `following_text` locates at the formula between."""
    match = _EXTREMUM_BEFORE.fullmatch(preceding_text) or _EXTREMUM_AFTER.fullmatch(following_text)
    if match is None:
        return None
    return "minimum" if re.search("minim|小", match[0], re.IGNORECASE) else "maximum"


def has_solution_word(preceding_text: str) -> bool:
    """Return whether `preceding_text` presents the next formula as the solution, as "solving gives" does."""
    return bool(_SOLUTION_WORD.search(preceding_text[-_MAX_CUE_LENGTH:]))


def has_equivalence_word(text: str) -> bool:
    return bool(_EQUIVALENCE_WORD.search(text))


def rewrite_comparison_words(row: str) -> str:
    """Return `row` with each comparison such as "which is at most", "this is zero", "or about" and "x lies between 1
    and 4" replaced by operators, at the same length.
    """
    row = _APPROXIMATION_WORDS.sub(lambda match: "≈".rjust(len(match[0])), move_points_last(row))
    for pattern in _INTERVAL_WORDS:
        row = pattern.sub(lambda match: f"{match[2]}≤{match[1]}≤{match[3]}".ljust(len(match[0])), row)
    is_equation = re.match(r"(?:(?![a-z]{4})[^,<>≤≥])*=(?:(?![a-z]{4})[^,<>≤≥])*, which", row)
    reason = _LEADING_REASON.match(row)
    pronoun = _PRONOUN.match(row, reason.end() if reason and not has_operation(reason[0]) else 0) or (
        _RELATIVE_PRONOUN.search(row) if is_equation else None
    )
    if pronoun is None:
        return row
    predicate = row[pronoun.end() :]
    comparisons = (
        (operator, match.end())
        for operator, pattern in _RELATION_WORDS.items()
        if operator[0] in "<>" and (match := re.match(pattern, predicate))
    )
    operator, length = match_sign_words(predicate) or next(comparisons, ("", 0))
    comparison = operator.rjust(len(pronoun[0]) + length)
    return row[: pronoun.start()] + comparison + predicate[length:] if operator else row


def has_assignment_verb(text: str) -> bool:
    """Return whether `text` has a verb such as "set", as in "set the gradient to 0"."""
    return bool(_ASSIGNMENT_VERB.search(text))


def has_operation(text: str) -> bool:
    """Return whether `text` names an operation that changes a value, as "differentiating gives" does."""
    return bool(_OPERATION.search(_CITED_RULE.sub("", text))) and not _VALUE_PRESERVING_OPERATION.search(text)


def has_modifier(preceding_text: str, following_text: str) -> bool:
    """Return whether a word next to a formula changes its meaning, as "twice", "squared" and "not" do."""
    return bool(_MODIFIER_BEFORE.search(preceding_text[-_MAX_CUE_LENGTH:]) or _MODIFIER_AFTER.match(following_text))


def parse_relation_words(text: str) -> str | None:
    """Return the comparison operator that the whole of `text` spells, such as "<=" for "is at most", or `None`."""
    words = " ".join(text.split())
    return next((operator for operator, pattern in _RELATION_WORDS.items() if re.fullmatch(pattern, words)), None)


def match_sign_words(text: str) -> tuple[str, int] | None:
    """Return the comparison with 0 that `text` starts with, such as ">0" for "is positive", and its end offset."""
    for comparison, pattern in _SIGN_WORDS.items():
        if match := re.match(rf" *(?:{pattern})(?= *(?:[,;.。]|$))", text):
            return comparison, match.end()
    return None
