"""Splits a derivation into clauses, which are formulas with the cue of the prose around them, and remarks."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from quizlab.expression.tree import Span
from quizlab.messages import Message
from quizlab.notation.derivations.cases import (
    CASE_HEADING,
    find_quantified_names,
    has_case_end,
    has_fact_wording,
    has_theorem_wording,
    is_conclusion_deferred,
    is_further_value,
    is_numeric_substitution,
    is_substitution,
)
from quizlab.notation.derivations.markup import RELATION, find_comment_spans, mask_span, strip_markup
from quizlab.notation.derivations.row_clauses import (
    EQUALITY_NOTE_PATTERN,
    SIDE_CUES,
    Clause,
    NamePredicate,
    find_note_spans,
    split_row,
)
from quizlab.notation.derivations.rows import iter_rows
from quizlab.notation.prose.assertions import iter_assertion_spans
from quizlab.notation.prose.cues import (
    Cue,
    get_expression_cue,
    get_relation_cue,
    has_equivalence_word,
    has_optimum_word,
    has_rewriting_verb,
    is_case_hypothesis,
    rewrite_comparison_words,
)
from quizlab.notation.prose.points import classify_point
from quizlab.notation.prose.properties import PropertyMention, iter_property_mentions, mask_property_words
from quizlab.notation.prose.words import iter_prose_spans, iter_stray_words

# `4 (+ 1)` may be a sum, a product or a note of the next operation.
_SIGNED_ANNOTATION = re.compile(r"[\w)](?: +\((?:\+|[-−] )|  +\([-−]) *[\w.]+\)$")
_CHECK_HEADING = re.compile(r"^[^:=]*(?:check|example|验证|检验|例如) *[:,]", re.IGNORECASE)


@dataclass(frozen=True)
class Segmentation:
    """The clauses of a derivation in the order of checking, and the spans of the text that is not checked."""

    clauses: tuple[Clause, ...]
    remarks: tuple[Span, ...]
    # The phrases that may assert something, but contain no formula to check.
    assertions: tuple[Span, ...]
    # The parts of the remarks that may be refuted: reasons and aims, notes of when equality holds, and properties.
    cited_clauses: tuple[Clause, ...]
    equality_notes: tuple[tuple[Span, str], ...]
    property_mentions: tuple[PropertyMention, ...]


def split_clauses(text: str, is_name: NamePredicate, *, in_question: bool = False) -> Segmentation:
    """Split the derivation `text` into clauses and remarks.

    `is_name` returns whether a word is a symbol or a function; such words are not classified as prose. With
    `in_question`, a substituted value is only cited, because the text may not add premises.
    """
    stripped_text = strip_markup(text, lambda content: " " in content or any(iter_prose_spans(content, is_name)))
    rows = list(iter_rows(stripped_text))
    clauses: list[Clause] = []
    remarks = find_comment_spans(text)
    assertions: list[Span] = []
    cited_clauses: list[Clause] = []
    pending_cue: Cue = "none"
    closes_case = False
    check_end_indices: set[int] = set()
    for row_index, (start, row) in enumerate(rows):
        next_row = rows[row_index + 1][1] if row_index + 1 < len(rows) else ""
        starts_paragraph = not clauses or bool(re.search(r"\n\s*\n", text[clauses[-1].end : start]))
        row_clauses, row_remarks, bracketed_remarks = split_row(row, is_name)
        row_clauses = [_reject_stray_text(clause, stripped_text, is_name) for clause in row_clauses]
        row_clauses = _resolve_cues(row, row_clauses, next_row, starts_paragraph=starts_paragraph, earlier=clauses)
        row_clauses = _split_conclusion(row, row_clauses, next_row)
        row_clauses = row_clauses if in_question else _assume_substituted_value(row_clauses, clauses)
        closes_case |= has_case_end(row)
        checked = [clause for clause in row_clauses if clause.cue not in ("reason", "aim", "operand")]
        cited_clauses += [
            replace(clause, start=start + clause.start)
            for clause in (*row_clauses, *bracketed_remarks)
            if clause.cue in ("reason", "aim") and clause.has_relation and not clause.is_continuation
        ]
        if not checked:
            row_remarks = [(len(row) - len(row.lstrip()), len(row.rstrip()))]
        else:
            row_remarks += [_get_phrase_span(clause) for clause in row_clauses if clause not in checked]
            if checked[0].cue == "none" and not checked[0].is_continuation:
                checked[0] = replace(checked[0], cue=pending_cue)
        reasons = [clause for clause in bracketed_remarks if clause.cue == "reason" and clause.has_relation]
        row_assertions = _find_assertions(row, [*row_clauses, *reasons], checked, next_row, is_preamble=not clauses)
        assertions += [(start + first, start + last) for first, last in row_assertions]
        remarks += [(start + first, start + last) for first, last in row_remarks if not row_assertions]
        clauses += [
            replace(
                clause,
                start=start + clause.start,
                starts_paragraph=starts_paragraph,
                closes_case=closes_case,
                is_theorem=has_theorem_wording(row),
                quantified_names=find_quantified_names(row),
                is_fact=has_fact_wording(clause.preceding_text),
            )
            for clause in sorted(checked, key=lambda clause: clause.placement == "main" or clause.cue not in SIDE_CUES)
        ]
        pending_cue = _get_pending_cue(row)
        closes_case &= not checked
        # A check such as "try x = 3: …" ends before the next formula, unless that continues its chain.
        has_check = any(clause.opens_case and _classify_clause_point(clause, row) == "chosen" for clause in checked)
        if has_check and not is_case_hypothesis(row) and not RELATION.match(next_row.strip()):
            check_end_indices.add(len(clauses))
    clauses = [
        replace(clause, closes_case=True) if index in check_end_indices else clause
        for index, clause in enumerate(clauses)
    ]
    notes = tuple(
        ((start + match.start(), start + match.end()), match[0][1:-1] if match[0][0] == "(" else match[0])
        for start, row in rows
        for match in EQUALITY_NOTE_PATTERN.finditer(row)
    )
    mentions = tuple(
        replace(mention, span=(start + mention.span[0], start + mention.span[1]))
        for start, row in rows
        for mention in iter_property_mentions(row)
    )
    return Segmentation(
        tuple(clauses), tuple(sorted(remarks)), tuple(assertions), tuple(cited_clauses), notes, mentions
    )


def _reject_stray_text(clause: Clause, text: str, is_name: NamePredicate) -> Clause:
    """Return `clause` as unknown if it has a word that occurs nowhere else in `text`, or ends in `(+ 1)`."""
    has_stray_word = any(
        text.count(word) == 1 or word.lower() in ("lhs", "rhs") for word in iter_stray_words(clause.text, is_name)
    )
    is_unclear = (has_stray_word and clause.has_relation) or _SIGNED_ANNOTATION.search(clause.text)
    return replace(clause, cue="unknown") if is_unclear and clause.cue not in ("reason", "aim", "operand") else clause


def _find_assertions(
    row: str, clauses: list[Clause], checked: list[Clause], next_row: str, *, is_preamble: bool
) -> list[Span]:
    """Return the spans of the prose in `row` that is no remark. `checked` is the subset of `clauses` to be checked."""
    row = rewrite_comparison_words(row)
    for span in find_note_spans(row):
        row = mask_span(row, span)
    row = mask_property_words(row)
    checked_spans, spans = ([(clause.start, clause.end) for clause in group] for group in (checked, clauses))
    checked_spans += [clause.subject.span for clause in checked if clause.subject]
    return list(iter_assertion_spans(row, checked_spans, spans, is_preamble=is_preamble, is_last=not next_row))


def _split_conclusion(row: str, clauses: list[Clause], next_row: str) -> list[Clause]:
    """Return `clauses` with the last one as a claim if `row` has the form "if x > 0, x² > 0"."""
    is_list = len(clauses) > 1 and clauses[0].opens_case and all(clause.is_list_item for clause in clauses[1:])
    is_list = is_list and not re.search(r"\w", clauses[-1].preceding_text)
    if not is_list or not clauses[-1].has_relation or is_conclusion_deferred(row, next_row):
        return clauses
    ambiguity = Message("steps.unclear_conclusion") if next_row else None
    return [*clauses[:-1], replace(clauses[-1], cue="none", is_list_item=False, ambiguity=ambiguity)]


def _assume_substituted_value(clauses: list[Clause], earlier: list[Clause]) -> list[Clause]:
    """Return `clauses` with the `x = 3` of "substituting x = 3 gives y = 9" as the hypothesis of a case, and the
    `u = x + 1` of "substituting u = x + 1" as a definition if no `earlier` clause has u.
    """
    if not clauses or clauses[0].cue not in ("reason", "definition"):
        return clauses
    first, *others = clauses
    # The further values of "substituting n = 32, k = 3" belong to the hypothesis.
    values = list(takewhile(lambda clause: is_further_value(clause.preceding_text, clause.text), others[:-1]))
    others = others[len(values) :]
    name = first.text.partition("=")[0].strip()
    is_new = len(name) == 1 and first.text.count(name) == 1 and not any(name in clause.text for clause in earlier)
    has_claim = any(clause.cue == "none" and clause.has_relation and not clause.is_continuation for clause in others)
    if is_numeric_substitution(first.preceding_text, first.text):
        has_value = bool(earlier) and any(clause.cue == "value" for clause in others)
        is_case = (has_claim or has_value) and (first.cue == "reason" or not is_new)
        hypothesis = [replace(clause, cue="condition", is_list_item=True) for clause in values]
        return [replace(first, cue="condition", opens_case=True), *hypothesis, *others] if is_case else clauses
    if is_new and has_claim and is_substitution(first.preceding_text):
        return [replace(first, cue="definition"), *values, *others]
    return clauses


def _classify_clause_point(clause: Clause, row: str) -> str | None:
    return classify_point(clause.preceding_text, clause.text, row[clause.end :])


def _get_pending_cue(row: str) -> Cue:
    """Return the cue that the end of `row` gives to the formula on the next row."""
    if get_relation_cue(row) == "equivalence":
        return "equivalence"
    return "topic" if get_expression_cue(row, "", is_name=False) == "topic" else "none"


def _get_phrase_span(clause: Clause) -> Span:
    phrase = re.split(r"[,;:。]", clause.preceding_text)[-1].lstrip()
    return clause.start - len(phrase), clause.end


def _resolve_cues(
    row: str, clauses: list[Clause], next_row: str, *, starts_paragraph: bool, earlier: list[Clause]
) -> list[Clause]:
    """Return the `clauses` of `row` with the cues that depend on `next_row` and on the `earlier` clauses."""
    is_continued = bool(RELATION.match(next_row.strip()))
    has_statement = any(clause.cue not in ("reason", "aim", "operand") for clause in clauses)
    supports_next_row = bool(next_row) and (
        is_continued or bool(re.search(r"(?:[,:]|所以|\bso|得|\bgives|\bget|\bhave) *$", row))
    )
    has_earlier_relation = any(clause.has_relation and clause.cue not in (*SIDE_CUES, "thesis") for clause in earlier)
    is_case_heading = bool(CASE_HEADING.match(row))
    resolved: list[Clause] = []
    for clause in clauses:
        cue, opens_case, ambiguity = clause.cue, False, clause.ambiguity
        if (
            (cue == "reason" and not has_statement and not supports_next_row)
            or (cue == "aim" and not next_row)
            or (cue == "thesis" and has_earlier_relation)
        ):
            cue = "none" if clause.has_relation else "operand"
        elif cue == "operand" and clause is clauses[-1] and not has_statement and not clause.has_relation:
            if is_continued and starts_paragraph:
                cue = "topic"
            elif earlier and not is_continued and re.search(r"[-+−^²]", clause.text[1:]):
                # If no line carries out the instruction, its formula must be the result.
                ends_chain = earlier[-1].is_continuation and has_rewriting_verb(row)
                cue = "unknown" if ends_chain or not next_row else cue
        elif clause.has_relation and not clause.is_continuation and clause.placement == "main":
            is_first = not any(item.has_relation for item in resolved)
            opens_case = is_first and (
                is_case_heading or (cue == "condition" and is_case_hypothesis(_CHECK_HEADING.sub("", row)))
            )
            point = _classify_clause_point(clause, row)
            if point and is_first and not opens_case and clause is not clauses[-1] and not has_optimum_word(row):
                opens_case = point == "chosen"
                ambiguity = None if opens_case else Message("steps.point_or_result")
            cue = "condition" if opens_case or (clause.is_list_item and resolved[-1].cue == "condition") else cue
        resolved.append(replace(clause, cue=cue, opens_case=opens_case, ambiguity=ambiguity))
    last = resolved[-1] if resolved else None
    if last and last.cue == "none" and last.has_relation and has_equivalence_word(row[last.end :]):
        resolved[-1] = replace(last, cue="unknown" if re.search(r"\band\b", last.text) else "equivalence")
    return resolved
