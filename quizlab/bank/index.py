"""The entry of a question in the bank's index: what plans and lists need, without decoding the question."""

from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from quizlab.bank.model import DESIGN_TOPIC, Question, Round, Text
lazy from quizlab.bank.kinds.registry import get_part_kind


class PartEntry(Struct, frozen=True, array_like=True, gc=False):
    id: str
    # The estimated duration of a first attempt.
    minutes: float
    round: Round


class QuestionEntry(Struct, frozen=True, array_like=True, dict=True):
    id: str
    topic: str
    stars: int
    core: bool
    frequency: int
    title: Text
    parts: tuple[PartEntry, ...]
    # The question as MessagePack. After loading the cache, it is a view of the cache's buffer.
    body: memoryview

    @cached_property
    def question(self) -> Question:
        """The question, whose parts have inherited its declarations and scenario."""
        question = self.decode_body()
        parts = (
            replace(
                part,
                symbols=question.symbols | part.symbols,
                assume=question.assume + part.assume,
                scenario=question.scenario,
                analysis=question.analysis,
                other_names=tuple(name for other in question.parts if other is not part for name in other.asks_for),
            )
            for part in question.parts
        )
        return replace(question, parts=tuple(parts))

    def decode_body(self) -> Question:
        """Return the question as its file has it, without keeping it in memory."""
        return msgspec.msgpack.decode(self.body, type=Question)


def index_question(question: Question) -> QuestionEntry:
    parts = tuple(
        PartEntry(
            part.id,
            get_part_kind(part).minutes * (0.7 + 0.1 * question.stars),
            "design" if question.topic == DESIGN_TOPIC else get_part_kind(part).round,
        )
        for part in question.parts
    )
    body = memoryview(msgspec.msgpack.encode(question))
    return QuestionEntry(
        question.id, question.topic, question.stars, question.core, question.frequency, question.title, parts, body
    )
