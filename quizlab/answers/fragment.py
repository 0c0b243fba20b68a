"""A piece of an answer that can be rewritten while it keeps its offsets in the source text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from quizlab.expression.tree import Span

_BRACKET = re.compile(
    r"(?P<opener>[(\[{⟨⌊⌈【]|\\(?:begin|langle)\b|(?<![\w)|])(?<![\w)|] )<(?=[^<>=,]+,[^<>=,]+>))|[)\]}⟩⌋⌉】]"
    r"|\\(?:end|rangle)\b|(?P<angle>>)"
)


@dataclass(frozen=True)
class Fragment:
    text: str
    # The source span of each character of `text`.
    spans: tuple[Span, ...]

    @classmethod
    def from_source(cls, source: str) -> Fragment:
        return cls(source, tuple((index, index + 1) for index in range(len(source))))

    def __getitem__(self, indices: slice) -> Fragment:
        return Fragment(self.text[indices], self.spans[indices])

    def __add__(self, other: Fragment) -> Fragment:
        return Fragment(self.text + other.text, self.spans + other.spans)

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def span(self) -> Span:
        return self.to_source_span((0, len(self.text)))

    @cached_property
    def depths(self) -> list[int]:
        """The bracket depth of each character. A bracket has the depth of the text around it."""
        depths: list[int] = []
        openers: list[str] = []
        for match in _BRACKET.finditer(self.text):
            depths += [len(openers)] * (match.start() - len(depths))
            if match["opener"]:
                depths.append(len(openers))
                openers.append(match[0])
            elif not match["angle"] or openers[-1:] == ["<"]:
                del openers[-1:]
        return depths + [len(openers)] * (len(self.text) + 1 - len(depths))

    def to_source_span(self, span: Span) -> Span:
        spans = self.spans[slice(*span)] or self.spans[-1:] or ((0, 0),)
        return min(start for start, _ in spans), max(end for _, end in spans)

    def strip(self, characters: str = " \t\n") -> Fragment:
        start = len(self.text) - len(self.text.lstrip(characters))
        return self[start : max(start, len(self.text.rstrip(characters)))]

    def iter_top_level(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Yield the matches of `pattern` that start outside all brackets."""
        return (match for match in pattern.finditer(self.text) if not self.depths[match.start()])

    def substitute(self, pattern: str | re.Pattern[str], replacement: str | Callable[[re.Match[str]], str]) -> Fragment:
        """Return this fragment with each match of `pattern` replaced, as `re.sub` does."""
        texts: list[str] = []
        spans: list[Span] = []
        position = 0
        for match in re.finditer(pattern, self.text):
            new_text = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
            if new_text != match[0]:
                texts += [self.text[position : match.start()], new_text]
                spans += self.spans[position : match.start()]
                is_aligned = len(new_text) == len(match[0])
                spans += (
                    self.spans[slice(*match.span())]
                    if is_aligned
                    else [self.to_source_span(match.span())] * len(new_text)
                )
                position = match.end()
        return Fragment("".join(texts), tuple(spans)) + self[position:] if texts else self
