"""Schema of a question file. Files are data: loading or linting one executes nothing in it."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from quizlab.bank.witness_schema import Witness
from quizlab.engine.experiment_specs import ComparisonSpec, Measurement
from quizlab.messages import LANGUAGES, Language, Message
from quizlab.notation.declarations import Declarations
lazy from quizlab.answers.model import Answer, Context, Request
lazy from quizlab.answers.reader import read_answer
lazy from quizlab.expression.tree import Node
lazy from quizlab.notation.reader import read_reference

# The table of kinds: each name is a module of `quizlab.bank.kinds`.
type Kind = Literal["formula", "rule", "steps", "number", "choice", "explain", "code"]
# The rounds of an interview, in order.
type Round = Literal["concepts", "derivation", "code", "design"]
ROUNDS: tuple[Round, ...] = get_args(Round.__value__)
type Slug = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9-]*\Z", max_length=80)]
# A question of this topic is a design case, whose parts are its stages.
DESIGN_TOPIC = "system-design"
# The built-in topics in display order. User questions may define others.
TOPICS = (
    "fundamentals",
    "features",
    "optimization",
    "linear-models",
    "svm",
    "trees",
    "pca-lda",
    "clustering",
    "graphical-models",
    "linear-algebra",
    "probability",
    "statistics",
    "metrics",
    "neural-networks",
    "vision",
    "embeddings",
    "sequence-models",
    "llm-architecture",
    "training-at-scale",
    "alignment",
    "inference",
    "retrieval",
    "recommenders",
    "generative",
    "reinforcement-learning",
    DESIGN_TOPIC,
)


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Text(Table, frozen=True, kw_only=True):
    """Bilingual Markdown with `$…$` math. If `en` or `zh` is empty, the other is used."""

    en: str = ""
    zh: str = ""

    def get_translation(self, language: Language) -> str:
        """Return the stripped text in `language`, falling back to the other language if it is empty."""
        return (getattr(self, language) or self.en or self.zh).strip()

    @property
    def languages(self) -> tuple[Language, ...]:
        return tuple(language for language in LANGUAGES if getattr(self, language).strip())


class DeclaredSymbol(Text, frozen=True, kw_only=True):
    """A symbol declaration. The inherited text describes the symbol."""

    aliases: tuple[str, ...] = ()
    shape: str | None = None
    # For a rule's hyperparameter: `lr`, `momentum`, `beta1`…
    role: str | None = None
    # For an index symbol: its inclusive lower and upper bounds.
    range: tuple[str, str] | None = None
    function: bool = False


class Mistake(Text, frozen=True, kw_only=True):
    """A known incorrect `answer`. The inherited text explains the error."""

    answer: str


class Option(Text, frozen=True, kw_only=True):
    # Explanation of why this option is correct or incorrect.
    why: Text


class Probe(Table, frozen=True, kw_only=True):
    """A machine-graded follow-up to an `explain` part."""

    kind: Literal["choice", "false-sentence", "direction", "order", "number"]
    # The 1-based index in `Part.points` of the key point that the probe tests.
    point: Annotated[int, Meta(ge=1)]
    prompt: Text
    # The explanation, shown once the probe is answered.
    why: Text
    # choice and false-sentence: the option to select, and the others
    answer: Text = Text()
    others: Annotated[tuple[Text, ...], Meta(max_length=8)] = ()
    # order: the steps in the correct order
    steps: Annotated[tuple[Text, ...], Meta(max_length=9)] = ()
    # direction: "up", "down" or "same". number: the value.
    key: str = ""
    # number: as in a part of that kind
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    units: tuple[str, ...] = ()
    witness: Witness | None = None


class Reading(Table, frozen=True, kw_only=True):
    title: str
    url: str = ""


class Form(Table, frozen=True, kw_only=True):
    """Syntactic constraints on an answer.

    By default a sum, limit, derivative or expectation is rejected as unevaluated unless the reference contains one.
    """

    # Operators allowed even if absent from the reference, from `required_form.OPERATORS`.
    allow: tuple[str, ...] = ()
    # Symbols, functions and operators that the answer must not contain.
    without: tuple[str, ...] = ()
    # The symbol that a condition must isolate on one side of each comparison.
    solved_for: str | None = None


class Part(Table, frozen=True, kw_only=True):
    """One struct for all kinds. A tagged union would reject the fields of other kinds, which format 1 allows."""

    id: Slug
    kind: Kind
    prompt: Text
    # The reference answer: a formula, a rule or its catalogue name, a derivation, or the letters of the correct
    # options. Empty for `explain` and `code`.
    key: str = ""
    hints: tuple[Text, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    # Alternative correct answers. Lint verifies that the grader accepts them.
    also: tuple[str, ...] = ()
    witness: Witness | None = None
    # `experiment` is compared with the answer's prediction; `race` is an illustrative optimizer comparison.
    experiment: Measurement | None = None
    race: ComparisonSpec | None = None
    # After loading, `symbols` and `assume` include the question-level entries.
    symbols: dict[str, DeclaredSymbol] = field(default_factory=dict)
    assume: tuple[str, ...] = ()
    # The scenario of the question, which the loader sets. An answer may use its words and quote its equations.
    scenario: Text = Text()
    # The analysis of the question, which the loader sets. A remark may use its words and numbers.
    analysis: Text = Text()
    # The `asks_for` names of the other parts of the question, which the loader sets.
    other_names: tuple[str, ...] = ()
    # Name -> candidate values of the placeholder `<<name>>`. Each review selects new values.
    values: dict[str, Annotated[tuple[str, ...], Meta(min_length=1)]] = field(default_factory=dict)
    # formula
    form: Form = Form()
    up_to: Literal["scale", "positive scale", "constant"] | None = None
    variables: tuple[str, ...] = ()
    prime_is_transpose: bool = False
    # number: the relative tolerance
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    # formula and number: spellings of the unit of `key`. An answer in another unit is converted to the first.
    units: tuple[str, ...] = ()
    # formula and number: whether `key` is an upper or a lower bound, so that an answer may say "at most" or "at least"
    bound: Literal["upper", "lower"] | None = None
    # formula and number: the names of the requested quantity, in either language or as a symbol
    asks_for: tuple[str, ...] = ()
    # formula and number: other phrases that are true of `key`, such as `{label,target} minus prediction`
    described_as: tuple[str, ...] = ()
    # rule
    pinned: bool = False
    # steps
    given: tuple[str, ...] = ()
    goal: str | None = None
    # choice
    options: Annotated[tuple[Option, ...], Meta(max_length=9)] = ()
    # choice: whether an answer lists all options, in the order of `key`
    ordered: bool = False
    # explain
    points: tuple[Text, ...] = ()
    model_answer: Text = Text()
    probes: tuple[Probe, ...] = ()
    # code: the name of a built-in coding task, and source that replaces the task's own starter
    task: str = ""
    starter: str = ""

    @property
    def declarations(self) -> Declarations:
        symbols = self.symbols.items()
        return Declarations(
            symbols=tuple(name for name, symbol in symbols if not symbol.function),
            closed=True,
            aliases={alias: name for name, symbol in symbols for alias in symbol.aliases},
            functions=tuple(name for name, symbol in symbols if symbol.function),
            ranges={name: symbol.range for name, symbol in symbols if symbol.range},
            shapes={name: symbol.shape for name, symbol in symbols if symbol.shape},
            assume=self.assume,
            prime_is_transpose=self.prime_is_transpose,
        )

    @property
    def request(self) -> Request:
        descriptions = (self.scenario, *self.symbols.values(), *self.options)
        explanations = (self.analysis, *self.hints, *(option.why for option in self.options))
        return Request(
            f"{self.prompt.en}\n{self.prompt.zh}",
            "\n".join(f"{text.en}\n{text.zh}" for text in descriptions),
            self.units,
            self.bound,
            self.up_to,
            is_number=self.kind == "number",
            descriptions=tuple(
                (spelling, symbol.en) for name, symbol in self.symbols.items() for spelling in (name, *symbol.aliases)
            ),
            asks_for=self.asks_for,
            described_as=self.described_as,
            other_names=self.other_names,
            solution="\n".join(f"{text.en}\n{text.zh}" for text in explanations),
        )

    def parse_answer(self, text: str) -> Answer:
        """Parse `text` as an answer to a formula or number part. Raise `ReadError` if it is not understood."""
        return read_answer(text, Context(self.declarations, self.parse_reference(), self.request))

    def parse_reference(self) -> Node:
        """Parse `key` as a formula. Raise `ReadError` if it is not one."""
        return read_reference(self.key, self.declarations)


class Question(Table, frozen=True, kw_only=True):
    format: Literal[1] = 1
    id: Slug
    topic: Slug
    stars: Annotated[int, Meta(ge=1, le=5)]
    # Core questions are scheduled first in a study plan.
    core: bool = False
    # How often interviews ask the question: 1 occasionally, 2 regularly, 3 in most interviews on its topic.
    frequency: Annotated[int, Meta(ge=1, le=3)] = 2
    title: Text
    scenario: Text
    background: Text = Text()
    parts: Annotated[tuple[Part, ...], Meta(min_length=1)]
    analysis: Text = Text()
    reading: tuple[Reading, ...] = ()
    symbols: dict[str, DeclaredSymbol] = field(default_factory=dict)
    assume: tuple[str, ...] = ()

    @property
    def languages(self) -> tuple[Language, ...]:
        return self.title.languages


def get_topic_name(topic: str, language: Language) -> str:
    return Message(f"topic.{topic}").render(language) if topic in TOPICS else topic
