"""Splits one row of a derivation into clauses, each a formula with the cue of the prose around it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from quizlab.expression.tree import Span
from quizlab.messages import Message
from quizlab.notation.derivations.markup import RELATION, mask_span
from quizlab.notation.derivations.relation_words import rewrite_relation_words
from quizlab.notation.derivations.rows import TRAILING_OPERATOR, iter_formula_spans
from quizlab.notation.prose.cues import (
    EQUALITY_NOTE,
    Cue,
    get_expression_cue,
    get_extremum,
    get_relation_cue,
    has_assignment_verb,
    has_modifier,
    has_operation,
    has_optimum_word,
    has_rejection_word,
    rewrite_comparison_words,
)
from quizlab.notation.prose.points import is_bare_point
from quizlab.notation.prose.properties import iter_property_mentions
from quizlab.notation.prose.subjects import Subject, iter_subjects
from quizlab.notation.prose.words import iter_prose_spans

type NamePredicate = Callable[[str], bool]

_DASH = re.compile(r"(?<=\S) +(?:←|<--?|--|//|—+|–) +(?=(.*))")
# An operation on both sides, written in the margin: `| ÷2`, `(×3)`.
_MARGIN_OPERATION = re.compile(r"^[^|]*\S +(\| *[÷×/:*+−-](?! *\))[^|=]*)$|\S  +([(\[] *[÷×*/][^=]*)$")
_HEADING_DASH = re.compile(r"^ *(?:[A-Za-z]{4,}(?: [a-z]{2,})*|[\u4e00-\u9fff]+) *(—+)(?= |[^\d ].*[=<>≤≥])")
_LIST_SEPARATOR = re.compile(r"(?:[ ,]|\\q?quad)*|, *(?:and|并?且) *| *[和与] *")
_PARENTHETICAL = re.compile(r"[(\[]((?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]])*)[)\]]")
_NOT_EQUAL_OPERATOR = re.compile(r"≠|!=|\\neq?(?![A-Za-z])")
_DEFINITION_OPERATOR = re.compile(r":=|[≔≜]|\\(?:coloneqq|triangleq)")
_NAME = re.compile(r"\\?[^\W\d_][\w-]*[*']?|[^\W\d_]_\{[^{}]*\}")
_REFERENCE = re.compile(
    r"(?:\b(?:step|line|eq(?:uation|n)?s?\.?|case|method|part|theorem|lemma|section|chapter|problem|exercise|question)"
    r"|方法|定理|引理|步骤|情[形况]|系数化[为成]|[式题第]) *$",
    re.IGNORECASE,
)
_ANNOTATED_BRACE = re.compile(r"\\(?:under|over)brace.*[_^]\{ *(?:[=<>≤≥]|\\[lg]eq?(?![A-Za-z]))")
EQUALITY_NOTE_PATTERN = re.compile(rf"\( *(?:{EQUALITY_NOTE}) *\)|{EQUALITY_NOTE}", re.IGNORECASE)
_QUANTIFIED_LIST = re.compile(r"\bfor (?:all|any|every)(?: real)? [^\W\d_](?:, ?[^\W\d_])+(?=[ .]*$)")
_ROOT = re.compile(r"\S+ *=(?!.*(?:\bor\b|或|±|\\pm))[^=]+")
SIDE_CUES = ("assumption", "definition", "condition")
_MAX_BRACKET_DEPTH = 3


@dataclass(frozen=True)
class Clause:
    start: int
    text: str
    cue: Cue = "none"
    # The prose between the previous formula of the row and this one.
    preceding_text: str = ""
    # "side" for a clause that annotates the main formula of its row: in brackets, or after "where" or "if".
    placement: Literal["main", "side"] = "main"
    # Whether a comma joins the clause to the previous one, as in a system of equations.
    is_list_item: bool = False
    opens_case: bool = False
    closes_case: bool = False
    is_theorem: bool = False
    is_fact: bool = False
    quantified_names: tuple[str, ...] = ()
    starts_paragraph: bool = False
    extremum: Literal["minimum", "maximum"] | None = None
    # The derivative or the optimum whose value the clause gives.
    subject: Subject | None = None
    # The prose and the formulas of the clause's sentence, up to the clause.
    sentence: str = ""
    # As `Step.ambiguity`.
    ambiguity: Message | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_continuation(self) -> bool:
        return bool(RELATION.match(self.text) or _NOT_EQUAL_OPERATOR.match(self.text))

    @property
    def has_relation(self) -> bool:
        return bool(RELATION.search(self.text))


def find_note_spans(row: str) -> list[Span]:
    """Return the spans in `row` of the notes of when equality holds, of the conclusions about an extremum, of
    "for all x, y", and of the operations in the margin.
    """
    return [
        *(mention.span for mention in iter_property_mentions(row) if mention.is_conclusion),
        *(match.span() for pattern in (EQUALITY_NOTE_PATTERN, _QUANTIFIED_LIST) for match in pattern.finditer(row)),
        *(match.span(match.lastindex or 0) for match in _MARGIN_OPERATION.finditer(row)),
    ]


def split_row(row: str, is_name: NamePredicate, depth: int = 0) -> tuple[list[Clause], list[Span], list[Clause]]:
    """Return the clauses of `row`, the spans of its notes, and the clauses inside those notes that are in brackets.

    `depth` counts the brackets around `row`.
    """
    row = rewrite_comparison_words(row) if depth == 0 else row
    remarks = find_note_spans(row)
    for span in remarks:
        row = mask_span(row, span)
    row = _DASH.sub(lambda dash: ";".ljust(len(dash[0])) if any(iter_prose_spans(dash[1], is_name)) else dash[0], row)
    if dash := _HEADING_DASH.match(row):
        row = row[: dash.start(1)] + ":".ljust(len(dash[1])) + row[dash.end(1) :]
    bracketed_clauses: list[Clause] = []
    bracketed_remarks: list[Clause] = []
    unmasked_row = row
    for start, end in list(_iter_parenthetical_spans(row, is_name)) if depth < _MAX_BRACKET_DEPTH else ():
        inner_clauses, _, _ = split_row(" " * (start + 1) + row[start + 1 : end - 1], is_name, depth + 1)
        statements = [clause for clause in inner_clauses if clause.cue not in ("reason", "aim", "operand")]
        bracketed_clauses += inner_clauses if statements else []
        bracketed_remarks += [] if statements else inner_clauses
        remarks += [] if statements else [(start, end)]
        row = mask_span(row, (start, end))
    clauses = list(_iter_clauses(row, is_name))
    # One of several roots may be rejected, but the only statement of a row cannot be both asserted and denied.
    if len(clauses) == 1 and _ROOT.fullmatch(clauses[0].text) and has_rejection_word(unmasked_row[clauses[0].end :]):
        clauses = [replace(clauses[0], cue="unknown")]
    if any(clause.cue != "operand" for clause in clauses):
        bracketed_clauses = [_to_side_clause(clause) for clause in bracketed_clauses]
    return [*clauses, *bracketed_clauses], remarks, bracketed_remarks


def _to_side_clause(clause: Clause) -> Clause:
    """Return the bracketed `clause` as an annotation of its row. A bare inequality such as `(a ≠ 0)` restricts it."""
    is_bare = clause.cue == "none" and not clause.preceding_text.strip(" ,") and not clause.is_continuation
    if is_bare and clause.has_relation and not re.search(r"(?<![!<>])=", clause.text):
        return replace(clause, cue="condition", placement="side")
    if clause.cue == "none" and not clause.has_relation:
        return replace(clause, cue="operand" if _NAME.fullmatch(clause.text) else "unknown")
    return clause if clause.is_continuation or not clause.has_relation else replace(clause, placement="side")


def _iter_parenthetical_spans(row: str, is_name: NamePredicate) -> Iterator[Span]:
    """Yield the spans of the brackets in `row` that contain prose or a statement, rather than part of a formula."""
    word_starts = [start for start, _ in iter_prose_spans(row, is_name)]
    for match in _PARENTHETICAL.finditer(row):
        preceding_text = re.sub(r"\\q?quad", " ", row[: match.start()])
        is_trailing = not row[match.end() :].strip(" .。,") and not TRAILING_OPERATOR.search(preceding_text)
        # The `=` of `P(y = 1)` is part of an event.
        has_relation = RELATION.search(_PARENTHETICAL.sub("", match[1])) and match[1].count("|") % 2 == 0
        is_statement = is_trailing and preceding_text[-1:] in ("", " ") and has_relation
        has_prose = any(match.start() < start < match.end() for start in word_starts) or (
            RELATION.search(match[1]) and any(iter_prose_spans(match[1], is_name))
        )
        if (is_statement or has_prose) and not re.search(r"\bif\b.*\belse\b", match[1]):
            yield match.span()


def _iter_clauses(row: str, is_name: NamePredicate) -> Iterator[Clause]:
    """Yield the clauses of `row`, which has no parentheticals."""
    subjects = list(iter_subjects(row))
    word_spans = [*iter_prose_spans(row, is_name), *(subject.span for subject in subjects)]
    row, spans = rewrite_relation_words(row, list(iter_formula_spans(row, word_spans)))
    previous: Clause | None = None
    has_main_formula = False
    for (start, end), (next_start, _) in zip(spans, [*spans[1:], (len(row), 0)], strict=False):
        clause = Clause(start, row[start:end], preceding_text=row[previous.end if previous else 0 : start])
        clause = _assign_cue(clause, previous, row[:start], row[end:next_start], row[end:])
        if subject := next((item for item in subjects if row[item.span[1] : start + 1].strip() == row[start]), None):
            is_value = clause.cue in ("operand", "none") and not clause.has_relation
            clause = replace(clause, subject=subject, cue="value" if is_value else clause.cue)
        if has_main_formula and clause.cue in SIDE_CUES and not (previous and clause.is_list_item):
            is_new_statement = re.search(r"[;.。⇒]|\b(?:so|then|now)\b", clause.preceding_text)
            clause = clause if is_new_statement else replace(clause, placement="side")
        has_main_formula |= clause.cue not in (*SIDE_CUES, "reason", "aim", "operand")
        phrases = re.split(r"[,;:。]", clause.preceding_text)[-1], re.split(r"[,;:]", row[end:next_start])[0]
        yield replace(clause, extremum=get_extremum(*phrases))
        previous = clause


def _assign_cue(clause: Clause, previous: Clause | None, prefix: str, following_text: str, suffix: str) -> Clause:
    """Return `clause` with its cue. `prefix` and `suffix` are the rest of its row; `following_text` ends at the next
    formula.
    """
    preceding_text, sentence = clause.preceding_text, re.split(r"[;。]|\. ", prefix)[-1]
    clause = replace(clause, sentence=sentence)
    follows_comma = _LIST_SEPARATOR.fullmatch(preceding_text) and not clause.is_continuation
    follows_comma = follows_comma and not (clause.text == "a" and re.match(r" [a-z]{3}", following_text))
    if re.search(r"and|[且和与]", preceding_text):
        follows_comma = follows_comma and bool(previous and previous.has_relation and clause.has_relation)
    if previous and follows_comma and previous.cue in ("none", "equivalence", *SIDE_CUES):
        is_restriction = _NOT_EQUAL_OPERATOR.search(clause.text) and not _NOT_EQUAL_OPERATOR.search(previous.text)
        if is_restriction and previous.has_relation and previous.cue not in SIDE_CUES:
            return replace(clause, cue="condition")
        if not previous.is_continuation and not has_modifier("", following_text):
            return replace(clause, cue=previous.cue, placement=previous.placement, is_list_item=True)
    cue = get_relation_cue(preceding_text)
    if operator := _DEFINITION_OPERATOR.search(clause.text):
        text = clause.text[: operator.start()] + "=".ljust(len(operator[0])) + clause.text[operator.end() :]
        clause, cue = replace(clause, text=text), "definition"
    elif clause.is_continuation or not clause.has_relation:
        is_list_head = cue in SIDE_CUES and _NAME.fullmatch(clause.text) and re.match(r" *,[\w\\ ,]+[<>≤≥≠]", suffix)
        is_point = previous and previous.cue in ("none", "value") and is_bare_point(preceding_text, clause.text, suffix)
        cue = (
            cue
            if is_list_head or (is_point and not has_optimum_word(prefix))
            else _get_fragment_cue(clause, sentence, following_text)
        )
    is_modified = cue not in ("reason", "aim", "operand") and has_modifier(preceding_text, following_text)
    return replace(clause, cue="unknown" if is_modified or _ANNOTATED_BRACE.search(clause.text) else cue)


def _get_fragment_cue(clause: Clause, sentence: str, following_text: str) -> Cue:
    """Return the cue of `clause`, an expression or a relation with no left side, that follows `sentence`."""
    preceding_text = clause.preceding_text
    if has_assignment_verb(sentence) and re.fullmatch(r"=? *0", clause.text):
        return "operand"
    if clause.is_continuation:
        has_subject = get_expression_cue(preceding_text, "", is_name=False) != "none" and not re.search(
            r"(?i:lhs|原式|上式|左[边式]) *$", preceding_text
        )
        return "value" if has_subject else "none"
    is_reference = re.fullmatch(r"\(\d+\)", clause.text) and preceding_text.strip()
    if is_reference or (re.fullmatch(r"[\d.]+", clause.text) and _REFERENCE.search(preceding_text)):
        return "operand"
    is_name = bool(_NAME.fullmatch(clause.text))
    cue = get_expression_cue(preceding_text, following_text, is_name=is_name)
    if cue == "operand" and has_modifier(preceding_text, "") and re.search(r"\b(?:is|equals)\b|[是为]", preceding_text):
        return "unknown"
    is_count = cue in ("unknown", "none") and clause.text.isdigit() and re.match(r" *[^\W\d_]", following_text)
    if is_count:
        return "operand"
    return "value" if cue == "none" and has_operation(preceding_text) else cue
