"""Rewrites the operator spellings that only a whole derivation can tell from products: `D(X)`, `EX`, `tg x`."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from quizlab.notation.builtin_functions import TRIGONOMETRIC
from quizlab.notation.lexer.name_scope import NameScope
from quizlab.notation.lexer.token_groups import find_group_end, get_kind, get_token, iter_top_level_indices, skip_script
from quizlab.notation.lexer.token_tables import OPERAND_STARTS
from quizlab.notation.lexer.tokenizer import GAP_NONE, Token

type _Formulas = Sequence[Sequence[Token]]

_RANDOM_LETTERS = "XYZξ"
_MOMENT_BY_LETTER = frozendict(E="E", D="Var", V="Var")
_MOMENT_WORDS = ("Var", "var", "Cov", "cov")
_DEVIATION_WORDS = ("SD", "sd", "stdev")
_OPENERS = ("(", "[", "{", "\\{")
_FUNCTION_BY_ABBREVIATION = frozendict(tg="tan", ctg="cot", arctg="arctan", sh="sinh", ch="cosh", th="tanh")
# The rest of the word is the argument, as in `sh2x`.
_ABBREVIATION = re.compile(rf"({'|'.join(_FUNCTION_BY_ABBREVIATION)})(\d*)([xyz]?)")


@dataclass(frozen=True)
class Spellings:
    """The informal operator spellings that a derivation uses."""

    # The letters among E, D and V that are moments wherever they occur.
    moment_letters: frozenset[str] = frozenset()
    random_letters: str = _RANDOM_LETTERS
    deviation_words: frozenset[str] = frozenset()
    # Whether `tg`, `sh` and `ch` are functions.
    has_abbreviations: bool = False
    # The pairs such as (h, t) for which the text has `h^{(t)}`, so that `h^{(t+1)}` is a member too and not a power.
    sequences: frozenset[tuple[str, str]] = frozenset()

    def rewrite_tokens(self, tokens: Sequence[Token]) -> list[Token]:
        """Return `tokens` with each of these spellings replaced by the standard one, at the same offsets."""
        tokens = list(tokens)
        for index, sequence in _iter_superscripts(tokens, ("+", "number"), ("-", "number")):
            if sequence in self.sequences:
                tokens[index + 3], tokens[index + 7] = (
                    tokens[index + 3]._replace(kind="["),
                    tokens[index + 7]._replace(kind="]"),
                )
        if self.moment_letters:
            tokens = self._rewrite_moments(_split_moment_words(tokens, self.moment_letters))
        return [
            item
            for index, token in enumerate(tokens)
            for item in self._rewrite_word(token, get_kind(tokens, index + 1))
        ]

    def _rewrite_moments(self, tokens: Sequence[Token]) -> list[Token]:
        groups = [[token] for token in tokens]
        for index in _iter_letter_indices(tokens, self.moment_letters):
            groups[index][0] = tokens[index]._replace(text=_MOMENT_BY_LETTER[tokens[index].text])
            end = _find_operand_end(tokens, index + 1, self.random_letters)
            if end is None:
                continue
            first, last = tokens[index + 1], tokens[end - 1]
            if first.kind not in _OPENERS:
                groups[index].append(Token("[", "[", first.start, first.start))
                groups[end - 1].append(Token("]", "]", last.end, last.end))
            elif first.kind != "(":
                groups[index + 1][0], groups[end - 1][0] = first._replace(kind="["), last._replace(kind="]")
        return [token for group in groups for token in group]

    def _rewrite_word(self, token: Token, next_kind: str) -> Iterator[Token]:
        if token.text in self.deviation_words and next_kind in _OPENERS:
            yield token._replace(text="std")
        elif self.has_abbreviations and _is_word(token) and (match := _ABBREVIATION.fullmatch(token.text)):
            yield token._replace(text=_FUNCTION_BY_ABBREVIATION[match[1]], end=token.end - len(match[2] + match[3]))
            for group, kind in ((2, "number"), (3, "word")):
                if match[group]:
                    yield Token(kind, match[group], token.start + match.start(group), token.start + match.end(group))
        else:
            yield token


def find_spellings(formulas: _Formulas, declared_scope: NameScope, random_names: Collection[str]) -> Spellings:
    """Return the spellings of the tokenized `formulas`. A name in `declared_scope` is never an operator.

    `random_names` are declared to be random variables.
    """
    words = {token.text for tokens in formulas for token in tokens if _is_word(token)}
    random_letters = _RANDOM_LETTERS + "".join(name for name in random_names if len(name) == 1)
    random_letters = "".join(letter for letter in random_letters if letter not in declared_scope.arrays)
    letters = {
        letter
        for letter in _MOMENT_BY_LETTER
        if any(letter in word for word in words) and not declared_scope.is_known(letter)
        if _is_moment_letter(letter, formulas, random_letters)
    }
    # Without a bracketed moment, `DX` and `EX` may be products.
    has_bracketed_moment = any(
        (token.text in (*letters, *_MOMENT_WORDS) and get_kind(tokens, index + 1) in _OPENERS) or token.text == "Var"
        for tokens in formulas
        for index, token in enumerate(tokens)
    )
    return Spellings(
        frozenset(letters if has_bracketed_moment else ()),
        random_letters,
        frozenset(
            word
            for word in words.intersection(_DEVIATION_WORDS)
            if word[0] not in words and not any(map(declared_scope.is_known, (word, word[0])))
        ),
        _has_abbreviations(formulas, words, declared_scope),
        frozenset(sequence for tokens in formulas for _, sequence in _iter_superscripts(tokens, ())),
    )


def _iter_superscripts(tokens: Sequence[Token], *offsets: tuple[str, ...]) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield the index of each `h^{(t…)}` in `tokens` whose t is followed by the token kinds of one of `offsets`, with
    its h and its t.
    """
    patterns = [["^", "{", "(", "word", *offset, ")", "}"] for offset in offsets]
    for index, token in enumerate(tokens):
        if token.kind in ("word", "name") and get_kind(tokens, index + 1) == "^":
            kinds = [item.kind for item in tokens[index + 1 : index + 1 + len(patterns[0])]]
            if kinds in patterns and tokens[index + 4].text in ("t", "k", "l", "i", "n") and token.text != "e":
                yield index, (token.text, tokens[index + 4].text)


def _is_word(token: Token) -> bool:
    return token.kind in ("word", "upright")


def _split_moment_words(tokens: Sequence[Token], letters: Collection[str]) -> list[Token]:
    """Return `tokens` with each word such as `aEXEY` split before and after each of `letters`."""
    split_tokens = []
    for token in tokens:
        is_product = token.kind == "word" and re.fullmatch(r"[a-z]{0,2}(?:[EDV][XYZ]*|[XYZ])+", token.text)
        if not is_product or token.end - token.start != len(token.text):
            split_tokens.append(token)
            continue
        for match in re.finditer(rf"[{''.join(letters)}]|[^{''.join(letters)}]+", token.text):
            gap = GAP_NONE if match.start() else token.gap
            split_tokens.append(Token("word", match[0], token.start + match.start(), token.start + match.end(), gap))
    return split_tokens


def _iter_letter_indices(tokens: Sequence[Token], letters: Collection[str]) -> Iterator[int]:
    return (index for index, token in enumerate(tokens) if _is_word(token) and token.text in letters)


def _find_operand_end(tokens: Sequence[Token], start: int, random_letters: str) -> int | None:
    """Return the index after the bracket, or the product of `random_letters` such as `X_i²Y`, at `start`."""
    if get_kind(tokens, start) in _OPENERS:
        return end if (end := find_group_end(tokens, start)) <= len(tokens) else None
    end = start
    while (token := get_token(tokens, end)).text and set(token.text) <= set(random_letters):
        if end > start and token.gap != GAP_NONE:
            break
        end += 1
        while get_kind(tokens, end) in ("_", "^", "mark"):
            end = end + 1 if tokens[end].kind == "mark" else skip_script(tokens, end)
    return end if end > start else None


def _is_moment_letter(letter: str, formulas: _Formulas, random_letters: str) -> bool:
    """Return whether each occurrence of `letter` in `formulas` has the form of a moment, one of a random variable."""
    has_random_operand = False
    for formula in formulas:
        tokens = _split_moment_words(formula, _MOMENT_BY_LETTER)
        for index in _iter_letter_indices(tokens, (letter,)):
            end = _find_operand_end(tokens, index + 1, random_letters)
            if end is None or _is_function_call(tokens, index, end):
                return False
            operand_words = [token.text for token in tokens[index + 1 : end] if len(token.text) <= 3]
            has_random_operand |= not set(random_letters).isdisjoint("".join(operand_words))
    return has_random_operand


def _is_function_call(tokens: Sequence[Token], index: int, end: int) -> bool:
    """Return whether the letter at `index`, whose operand ends at `end`, is a distance `D(X, Y)`, a discriminator
    `log D(X)` or `D(G(Z))`, or a function that is defined as in `V(X) = X²`.
    """
    if tokens[index + 1].kind not in _OPENERS:
        return get_kind(tokens, index - 1) in ("_", "^")
    contents = [tokens[item] for item in iter_top_level_indices(tokens, index + 1)]
    if tokens[index].text != "E" and (
        any(token.kind in (",", ";", "‖") or token.text == "G" for token in contents)
        or get_token(tokens, index - 1).text in ("log", "ln")
    ):
        return True
    if index or len(contents) != 1 or get_kind(tokens, end) != "=":
        return False
    value_words = [token.text for token in tokens[end:] if token.text.isalpha()]
    has_moment = any(word in (*_MOMENT_BY_LETTER, *_MOMENT_WORDS) for word in value_words)
    return not has_moment and any(contents[0].text in word for word in value_words if len(word) <= 3)


def _has_abbreviations(formulas: _Formulas, words: Collection[str], declared_scope: NameScope) -> bool:
    """Return whether each `tg`, `sh` or `ch` in `formulas` has an argument, beside another function and no g or h."""
    matches = [
        (match, get_kind(tokens, index + 1))
        for tokens in formulas
        for index, token in enumerate(tokens)
        if _is_word(token) and (match := _ABBREVIATION.fullmatch(token.text))
    ]
    names = {match[1] for match, _ in matches}
    has_other_function = len(names) > 1 or any(
        word.startswith((*TRIGONOMETRIC, "exp")) or word == "e" for word in words
    )
    has_factor = any(name[-1] in words or any(map(declared_scope.is_known, (name, name[-1]))) for name in names)
    has_arguments = all(match[3] or next_kind in (*OPERAND_STARTS, "^") for match, next_kind in matches)
    return bool(names) and has_other_function and has_arguments and not has_factor
