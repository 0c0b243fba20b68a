"""Finds the prose that may assert something. A phrase is a remark only if it is recognizably about method."""

import re
from collections.abc import Iterator, Sequence

from quizlab.expression.tree import Span
from quizlab.notation.prose.cues import get_extremum
from quizlab.notation.prose.vocabulary import has_assertive_word, is_method_sentence

# These replace the characters of a checked formula, and of a formula that is only mentioned.
_CHECKED, _MENTIONED = "\x01", "\x02"
_TEXT_MARKUP = re.compile(r"\\[A-Za-z]+|[{}]")
_PHRASE = re.compile(rf"(?:[^{_CHECKED},;:。.!?()\[\]⇒⟹∴]|(?<=\b[a-zA-Z])\.|\.(?=\w))+")


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# Words that assert nothing: connectives, closing words and the verbs that introduce a formula.
_FILLER = _compile(
    r"\b(?:i\.e|e\.g|q\.e\.d|qed|we're|that's|it's|so|then|thus|hence|therefore|now|next|first|second|finally|also|again|and|or"
    r"|but|we|us|i|let'?s|can|will|have|get|gets|gives?|obtain|yields?|it|this|that|which|is|are|the|an?|follows"
    r"|implies|means|as|required|desired|claimed|expected|before|above|below|done|proved|shown|proof|solution|answer"
    r"|result|final|note|check|ok|if|when|where|with|otherwise|else|in|general|other|words|conclusion|summary"
    r"|similarly|likewise|equivalent(?:ly)?|clearly|obviously|indeed|holds?|here|our|step|case|part|method|lhs|rhs"
    r"|for|all|any|every|real|to|on|of|both|sides?|left|right|hand"
    r"|easy|easier|easily|simple|simpler|simply|straightforward|routine|just|very|quite|see|do|go|goes|how|what|be"
    r"|want|wanted|needed|sought|finished|finishes|complete|completes|concludes|there|time|way|rest"
    r"|almost|nearly|good|great|okay|well|exactly|precisely|last|together|altogether|overall|idea|plan|solve)\b"
    r"|接下来|下面|现在|注意到?|继续|开始|这个?|方程|问题|很|比较|简单|容易|不难|即可|就|来看?|一下|一步|完成|思路|正是|要|想"
    r"|所以|因此|于是|从而|那么|然后|首先|其次|最后|接着|综上(?:所述)?|总之|同理|显然|否则|我们|可以|可知|可得|得到|得出|得证|证毕|证明"
    r"|完毕|所求|答案|结果|结论|原式|上式|成立|等价|情[形况]|步骤|方法|对?于?任意|如下|[即为是故则有得且或再又也时当若解答的了第步可]"
    r"|^ *处"
)
_INSTRUCTION = _compile(
    r"^\W*(?:(?:so|then|now|next|first|finally|and|we|i|can|will|just|also|after|to|let'?s|let us|need|must) +)*"
    r"(?:(?:add|subtract|multiply|expand|cancel+|plug+|collect|(?:re)?group|factor|apply|pull|simplify|set+|let+|put+"
    r"|find|start|begin+|consider|check|verify|recall|insert|split+|swap+|flip+|drop+|clear|bring|sum+|unrol+|invert"
    r"|convert|extract|transform|show|keep|fix|pick|want|work|treat|bound|cross-multiply|(?:left|right|pre)-multiply"
    r"|(?:divid|substitut|mov|isolat|solv|tak|differentiat|integrat|us|replac|eliminat|evaluat|comput|calculat"
    r"|(?:re)?writ|combin|rais|squar|complet|rearrang|distribut|factori[sz]|equat|deriv|prov|defin|choos|transpos"
    r"|exponentiat|normali[sz]|m(?:in|ax)imi[sz]|rationali[sz]|reduc|remov|chang|compar|(?:re)?scal|halv|assum"
    r"|suppos|separat|iterat|continu|reus|express|reorder)e?)(?:ing)?"
    r"|factored|expanded|simplified|rearranged|(?:divided|multiplied) (?:by|both)|substituted|subtracted|added)\b"
    r"|两[边侧端]|同[除乘加减时]|[除乘]以|[加乘]上|减去|代入|带入|代回|提取|提出|提公|展开|化简|整理|合并|移项|配方|通分|约[分去掉]|[消抵]"
    r"|分解|积分|求[导解和偏梯出]|取[对指期极转倒]|去[括分绝]|[左右]乘|相[加减乘除]|换元|变[形号向]|系数化|联立|计算|检验|验证|考虑|^\W*(?:[再先]|接下来|下面)?[令设记把将求](?!人)"
)
_METHOD_NAME = _compile(
    r"\b(?:rule|law|theorem|lemma|identity|inequality|formula|definition|property|expansion|series|trick|algebra"
    r"|substitution|assumption|hypothesis|induction|recurrence|[a-z]+(?:ivity|arity)|symmetry|independence|convexity"
    r"|concavity|normali[sz]ation|am.gm|jensen|cauchy|bayes|taylor|foil|(?:difference|sum) of|both sides|terms?"
    r"|common (?:factor|denominator)|(?:forward|backward) pass"
    r"|schwarz|markov|chebyshev|hoeffding|perfect square|difference of two squares"
    r"|standard result|telescoping|(?:first|second).order|steady state|derivation|goal|aim"
    r"|sign flips|symmetric|scalar|independent(?! of)|constant|cancel"
    r"|derivative|gradient|hessian|loss|bias|weight|variance)s?"
    r"(?: (?:of|for|on|with|in|again|out)\b.*)?\W*$"
    r"|法则|定[理律义]|引理|公式|不等式|恒等式|性质|[分交结][配换合]律|对称|线性性|独立|归纳|平方差|完全平方|推导|目标"
)
_CAUSE = _compile(r"\W*(?:since|because|as\b|因为|由于)")
_REASON = _compile(
    r"^\W*(?:(?:and|but|now|then|this is|this follows) +)*(?:since|because|by|from|as|using|via|due to|per)\b"
    r"|^\W*(?:因为|由于|根据|利用|依据|[由因∵])(?!此)"
)
# A verb or a connective that makes a phrase a statement.
_PREDICATE = _compile(
    r"\b(?:is|are|was|be|has|equals?|so|hence|thus|therefore|which|shows|proves|always|never|no|not)\b(?=.*\w)"
    r"|(?:[是恒必]|(?<![化因令记])为|[大小等]于|所以|因此|故|说明)(?=.*\w)"
)
_CITED_PROPERTY = _compile(
    rf"^\W*(?:where +|其中 *)?{_MENTIONED}+ *(?:is|are|[是为])? *(?:an? )?"
    r"(?:symmetric|scalar|constant|independent|常数|标量|对称)\w*\W*$"
    rf"|^\W*(?:if|assuming|provided|若|如果|假设|当) *{_MENTIONED}+ *(?:is invertible|可逆时?) *$"
)
# A statement about a sign, an extremum or the set of solutions, which no context makes a remark.
_CONCLUSION = _compile(
    r"\b(?:no|only|unique|infinitely many|one|two)(?: real)? (?:solution|root)|\bcontradiction|\bimpossible"
    r"|(?:\b(?:is|are|be|stays?|remains?|has)|'s) (?:(?:an?|the|its|always|never|not|strictly|also|global|local) )*"
    r"(?:positive|negative|non-?(?:negative|positive|zero)|even|odd|m(?:in|ax)im|saddle|(?:in|de)creasing|(?:un)?bounded)"
    r"|\bm(?:in|ax)im(?:um|i[sz]er)(?: value| point)?(?: of \S+)? (?:is|occurs|lies|at)\b|\bdiverges"
    r"|无实?数?[解根]|没有实?数?[解根]|唯一|矛盾|恒[为正负大小]|[是为](?:[正负奇偶]|非[负正]|[最极][大小])|递[增减]|发散"
    r"|[取有][得到]?[最极][大小]|[最极][大小]值点?[是为在]"
)
# A value, a quantifier or an outcome in words. An instruction may name a number, as "set it to zero" does.
_VERBAL_VALUE = _compile(
    r"\b(?:gives?|get|yields?|obtain|leaves?|sums? to|exceeds?|plus|minus|times) +(?:zero|one|two|three|four|five|six"
    r"|seven|eight|nine|ten|half|nothing|infinity)\b"
    r"|\b(?:vanish(?:es)?|fails?|differs?|works? too|holds? for|no real)\b"
    r"|^\W*(?:all|any|every)\b|得到?负?[零一二三四五六七八九十]\W*$|任意.*成立|取[负反]"
)
# A note that the derivation is complete, or what a symbol stands for.
_GLOSS = _compile(
    rf"[^\w{_MENTIONED}]*(?:(?:which is what|as) we (?:want|need)(?:ed)?(?: to (?:show|prove))?"
    r"|(?:which|this) completes the proof"
    r"|(?:故|所以|因此)?原?(?:命题|不?等式|结论)成立|也就是说|same as (?:before|above)"
    r"|at the (?:optimum|minimum|maximum) the (?:gradient|derivative) (?:is zero|vanishes)"
    r"|在?(?:最优|极值)[点解]?处,?(?:梯度|导数)[为是]零|而?这?显然成立|经检验符合题意|(?:so |and )?the claim follows"
    r"|which is (?:obvious|(?:clearly |obviously )?true)|(?:solves|satisfies) the equation"
    r"|(?:正好|恰好|即)?(?:等于|就?是)右[边式]|adding a constant does not (?:change|affect) the variance"
    r"|加?常数不(?:影响|改变)方差"
    rf"|(?:where|其中) *{_MENTIONED}+ *(?:is (?:the|an?) |denotes |[是为]|表示).*|which \w+ to)\W*"
)
# A noun phrase that names a quantity, such as "mean number of keys". It has no value and no comparison.
_QUANTITY_LABEL = _compile(
    r"(?!.*(?:\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|half|twice|infinite|same|equal|than"
    r"|(?:doubl|halv|increas|decreas|converg)e[sd]|grows|shrinks)\b|[零两二三四五六七八九十半倍]|[无没]|相[等同]))"
    r" *(?:(?:(?:the|mean|average|expected|total) +)*"
    r"(?:number|count|mean|average|total|size|length|cost|fraction|probability) (?:of|per) [a-z' -]+"
    r"|\w*(?:[个次总]数|数量|均值|概率)) *"
)
# A statement about the written form of a line, which explains the step that it accompanies.
_JUSTIFICATION = _compile(
    r"^\W*(?:(?:and|but|now|here|note that|notice that) +)*(?:(?:the|all|both|these|each|an?|only) +)*"
    r"(?:[a-z-]+ +){0,2}(?:terms?|factors?|constants?|scalars?|numerators?|denominators?|brackets?|signs?|shift)\b"
    r"(?!.* (?:is|are|equals?) +(?:\x02|zero|one))"
    r"|\b(?:inequality|direction)(?: sign)? (?:flips|reverses|is (?:flipped|reversed|preserved))\W*$"
    r"|^\W*(?:which is |this is |it is )?(?:just )?(?:the|an?) (?:[a-z-]+ ){0,2}"
    r"(?:sigmoid|softmax|softplus|series|equations?|rule|formula|identity|definition|form|average|update)\W*$"
    r"|^\W*(?:(?:now|next|then|first) +)?(?:we|let'?s|let us) +(?:now +)?"
    r"(?:handle|look|turn|deal|focus|proceed|go|do|try)\b"
    r"|\b(?:derivative|variance) of \S+ constant (?:is zero|vanishes)"
    r"|常数项?的(?:导数|方差)[是为]零|平方项?[是恒]?非负|期望[是的]线性|加一项再?减一项|交叉项(?:的期望)?[是为]零"
    r"|\bnegative root (?:is )?(?:excluded|rejected|discarded)|负[根值]舍去|舍去负[根值]"
    r"|不等号(?:的?方向)?要?(?:改变|不变|反向|变向|反转)|^\W*这是一?个?\w{2,4}(?:级数|数列|公式)$|^\W*这是一?个?复合函数$|^\W*(?:第.|[前后中间两交叉常数]+)项.{0,8}(?:相等|相同|无关)"
)
# A reason that describes a formula or a solution, and the descriptions that are checked or are commonly assumed.
_DESCRIPTIVE_REASON = _compile(
    rf"(?:\b(?:since|because|as) +(?:{_MENTIONED}+|the (?:root|solution|answer)|two|three|four|five|six|seven|eight"
    r"|nine|ten) +(?:is|are|has|[a-z]+s)\b|\bthere (?:is|are) \w+ (?:solution|root)"
    rf"|(?:因为|由于) *(?:{_MENTIONED}+ *|[根解])[是为有])"
)
# A verb that says what a function does at the next formula, as in "f peaks at x = 1".
_LOCATING_VERB = _compile(
    rf"(?:^\W*{_MENTIONED}|\b(?:it|function|curve|loss)) +(?!(?:vanishes|holds|converges|occurs) )[a-z]{{3,}}s(?: out)?"
    r" (?:at|when) *$"
    r"|\b(?:which|this|it) (?:is|equals) (?:one|two|three|four|five|half|[a-z]+est|m(?:in|ax)imal|(?:in)?finite)"
    r" (?:at|when|for|if) *$"
)
_REASON_WITH_VERB = _compile(r"\b(?:since|because) +[^\W\d_] +[a-z]{4,}s\b")
_CITABLE_DESCRIPTION = _compile(
    r"__|(?<!not )(?<!not an )\b(?:invertib|independent|constant|scalar|symmetric|orthogonal|orthonormal|diagonal|rank"
    r"|(?:semi-?)?definite|psd|random|fixed|arbitrary|differentiable|smooth|continuous|monoton|linear|conve?x|concave"
    r"|(?:in|de)creasing|integer|real|non-?(?:zero|negative)|positive|negative|small|large|vector|matrix|probabilit"
    r"|distribution|density|one-hot|binary|uncorrelated|unbiased|i\.?i\.?d|square|inverse|mean|sums? to|cancel|commute"
    r"|depends?|appears?|factor|common|optim|minimi|maximi|eigen|normal|gaussian|uniform|defined|known|given|zero)"
    r"|\bnot zero|常数|标量|对称|可逆|独立|正定|正交|随机|凸|凹|单调|线性|整数|实数|非负|正数|概率|分布|任意|向量|矩阵"
)
# A general statement about functions, operations or numbers, which a formula could state.
_OPERATION_NOUN = (
    r"(?:log(?:arithm)?|exp(?:onential)?|sigmoid|softmax|softplus|relu|tanh|sin|cos|square(?: root)?|cube|derivative"
    r"|integral|transpose|inverse|determinant|trace|variance|expectation|norm|sum|product|quotient|number|integer|prime"
    r"|matrix|matrices|matrix multiplication)s?"
)
_GENERAL_STATEMENT = _compile(
    rf"^\W*(?:(?:note|recall|observe|we know)(?: that)? +|clearly +)?(?:(?:the|an?|every|any|all|no|each) +)?"
    rf"(?:real +|even +|odd +)?(?:{_OPERATION_NOUN}|{_MENTIONED}{{2,}})(?: function)?"
    rf"(?: of (?:an?|the|two|any) [a-z ]+| of {_MENTIONED}+)? +(?:is|are|equals?|commutes?|has|have) *"
    r"(?:always|never|not|the (?:sum|product|quotient|ratio|difference)|equal"
    r"|(?:an? )?(?:positive|negative|even|odd|zero"
    r"|convex|concave|linear|(?:un)?bounded|commutative|invertible|symmetric"
    r"|greater|less|larger|smaller|at (?:lea|mo)st)|$)"
    r"|^\W*(?:(?:任何|任意|所有|每个)\w*(?:都|[是为])|\w*(?:[总恒]是|恒[为正负]|交换律)"
    r"|\w*[和积商]的\w{2,3}(?:等于|[是为])\w*的?[和积商])"
)
# The general statements that are true.
_STANDARD_FACT = _compile(
    r"\W*(?:(?:note|recall|observe|we know)(?: that)? +)?(?:(?:the|an?|every|any|all) +)?"
    r"(?:(?:square|norm|variance)s?(?: of an?y? real number)? (?:is|are) (?:never negative|(?:always )?non-?negative)"
    r"|(?:exp(?:onential)?|sigmoid|softplus)s?(?: function)? (?:is|are) (?:always )?positive"
    r"|(?:derivative|expectation|integral|trace|transpose) (?:is linear|of a sum is the sum of (?:the )?\w+)"
    r"|log(?:arithm)? of a product is (?:the|a) sum of (?:the )?log\w*"
    r"|(?:任何|任意)?实?数?的?平方[都总恒]?是?非负的?|和的(?:导数|期望)等于(?:导数|期望)[的之]和)\W*"
)
# The formula after these words is checked to follow from the lines above, which is all that they assert.
_COMPLETE_RESULT = _compile(
    r" *(?:so +)?(?:the only (?:solution|root) is|.*\bcancels?(?: out)? except|唯一的?解[是为]) *"
)
# An outcome that only a later line could show.
_UNFINISHED_STEP = _compile(r"\bcancel|[消抵]")
_SUPPOSITION = _compile(r"^\W*(?:if|when|where|assum|suppos|let|to |find|show|prove|[若当设求]|如果|假设|已知|其中)")


def iter_assertion_spans(
    row: str, checked_spans: Sequence[Span], mentioned_spans: Sequence[Span], *, is_preamble: bool, is_last: bool
) -> Iterator[Span]:
    """Yield the span of each phrase of `row` that is neither a remark nor the introduction of a checked formula.

    `checked_spans` and `mentioned_spans` are the formulas of `row`. `is_preamble` is true if no formula precedes `row`,
    and `is_last` if no row follows it.
    """
    row = _TEXT_MARKUP.sub(lambda match: " " * len(match[0]), row)
    source = row
    for placeholder, spans in ((_MENTIONED, mentioned_spans), (_CHECKED, checked_spans)):
        for start, end in spans:
            row = row[:start] + placeholder * (end - start) + row[end:]
    for match in _PHRASE.finditer(row):
        phrase, preceding_text, following_text = match[0], row[: match.start()], row[match.end() :]
        words = source[slice(*match.span())]
        has_step = bool(checked_spans) or not is_last
        is_remark = _is_remark(phrase, preceding_text, following_text, is_preamble=is_preamble) or (
            has_step and (_JUSTIFICATION.search(phrase) or is_method_sentence(words)) and not _CONCLUSION.search(phrase)
        )
        if _STANDARD_FACT.fullmatch(words) or (
            following_text.startswith(_CHECKED) and _COMPLETE_RESULT.fullmatch(phrase)
        ):
            continue
        if is_preamble and (_GENERAL_STATEMENT.match(phrase) or _GENERAL_STATEMENT.match(words)):
            is_remark = is_remark and following_text.startswith((_CHECKED, ":"))
        is_exempt = (is_preamble and _CHECKED not in preceding_text) or _GLOSS.fullmatch(phrase)
        if not is_remark or (not is_exempt and _hides_assertion(phrase, words, has_step=has_step)):
            yield match.end() - len(match[0].lstrip()), match.start() + len(match[0].rstrip())


def _hides_assertion(phrase: str, words: str, *, has_step: bool) -> bool:
    """Return whether `phrase`, which has the form of a remark, asserts something that no formula states.

    `words` is `phrase` with its formulas. `has_step` is false if no formula accompanies or follows `phrase`.
    """
    if _SUPPOSITION.match(phrase):
        return False
    is_instruction = bool(_INSTRUCTION.search(phrase))
    if not has_step and (_UNFINISHED_STEP.search(phrase) or (is_instruction and phrase.rstrip().endswith(_MENTIONED))):
        return True
    if _LOCATING_VERB.search(phrase):
        return True
    if _REASON_WITH_VERB.search(words) and not _CITABLE_DESCRIPTION.search(words):
        return True
    if (reason := _DESCRIPTIVE_REASON.search(phrase)) and (
        _MENTIONED not in reason[0] or not _CITABLE_DESCRIPTION.search(words)
    ):
        return True
    return has_assertive_word(words, is_label=not is_instruction and not _REASON.match(phrase))


def _is_remark(phrase: str, preceding_text: str, following_text: str, *, is_preamble: bool) -> bool:
    if _GLOSS.fullmatch(phrase) and not _CONCLUSION.search(phrase):
        return True
    introduces_formula = following_text.startswith(_CHECKED)
    if _VERBAL_VALUE.search(phrase) and not (introduces_formula or is_preamble or _CAUSE.match(phrase)):
        return False
    if preceding_text.endswith(_CHECKED) and re.match(r" *(?:or|below|above)\b", phrase) and not introduces_formula:
        return False
    if _REASON.match(phrase) and not re.search(r"\b(?:so|hence|thus|therefore|it is|we)\b|所以|因此|故|[知得]", phrase):
        return True
    if (introduces_formula and get_extremum(phrase, "")) or (
        preceding_text.endswith(_CHECKED) and get_extremum("", phrase)
    ):
        return True
    if _CONCLUSION.search(phrase) and not _SUPPOSITION.match(phrase):
        return False
    has_operand = _MENTIONED in phrase
    if not re.search(r"[^\W\d_]", _FILLER.sub("", phrase)) and not (has_operand and _PREDICATE.search(phrase)):
        return not has_operand or not re.search(r"\b(?:is|are)\b|[是为]", phrase) or _CHECKED in following_text
    if introduces_formula or (is_preamble and _CHECKED not in preceding_text):
        return True
    if re.match(r"[,;] *(?:so|hence|thus|therefore|所以|因此|故)", following_text) and _CHECKED in following_text:
        return True
    if _CITED_PROPERTY.match(phrase) or re.match(r"\W*(?:[再先]?[令设记取](?!人)|为了|要?使(?![用得]))", phrase):
        return True
    statement = re.sub(r"^\W*(?:so|hence|thus|therefore|所以|因此)", "", phrase).replace(_MENTIONED, "x")
    if _PREDICATE.search(statement):
        return following_text.startswith(":")
    if preceding_text.endswith("(") and following_text.startswith(")") and _QUANTITY_LABEL.fullmatch(phrase):
        return True
    is_heading = following_text.startswith(":") or (
        following_text.startswith(",") and _CHECKED not in preceding_text and _CHECKED in following_text
    )
    return is_heading or bool(_INSTRUCTION.search(phrase) or _METHOD_NAME.search(phrase))
