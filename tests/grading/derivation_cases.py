"""Loads the tables of sound derivations, and plants their errors. A table gives its errors in one of three ways:

- `errors`: each is a line number, a text on that line, and the wrong replacement of its last occurrence;
- `⟦right ¦ error⟧` in `text`;
- `lines`: each line as it should be, and with an error.
"""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from quizlab.grading.tasks import StepsTask
from quizlab.notation.declarations import Declarations
from tests.bank.built_in import load_part

DIRECTORY = Path(__file__).parent
MARKED_ERROR = re.compile(r"⟦(.*?) ¦ (.*?)⟧")


@dataclass(frozen=True)
class DerivationCase:
    table: dict
    # The task with the sound text.
    task: StepsTask

    @property
    def is_covered_by_errors(self):
        """Whether the derivation is sound and has errors to plant, whose tests also check the lines above them."""
        return self.table.get("status", "correct") == "correct" and (not self.table or any(self.iter_errors()))

    def iter_errors(self):
        """Yield the line number of each error of the table, and the task with only that error planted."""
        lines = self.task.answer.split("\n")
        for line, old, new in self.table.get("errors", ()):
            assert old in lines[line - 1], (old, lines[line - 1])
            yield self.replace_line(line, new.join(lines[line - 1].rsplit(old, 1)))
        for line, (_, wrong_text) in enumerate(self.table.get("lines", ()), 1):
            yield self.replace_line(line, wrong_text)
        for line, text in enumerate(self.table.get("text", "").split("\n"), 1):
            for error in MARKED_ERROR.finditer(text):
                yield self.replace_line(line, _remove_errors(text[: error.start()] + error[2] + text[error.end() :]))

    def iter_generated_errors(self):
        """Yield each line number, and the task with the inequality of that line reversed, or else with 1 added."""
        for line, text in enumerate(self.task.answer.split("\n"), 1):
            yield self.replace_line(line, text.replace(">=", "<=") if ">=" in text else f"{text} + 1")

    def replace_line(self, line, text):
        lines = self.task.answer.split("\n")
        return line, replace(self.task, answer="\n".join([*lines[: line - 1], text, *lines[line:]]))


def _remove_errors(text):
    return MARKED_ERROR.sub(r"\1", text)


def load_tables(pattern, section=None):
    """Return the tables by name of the files that match `pattern`, or those under `section` in each file."""
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(DIRECTORY.glob(pattern))]
    return {name: table for file in files for name, table in (file.get(section, {}) if section else file).items()}


def build_declarations(table):
    return Declarations(assume=tuple(table.get("assume", ())), shapes=table.get("shapes", {}))


def _load_cases(pattern, section=None, *, in_question=False):
    cases = {}
    for name, table in load_tables(pattern, section).items():
        text = "\n".join(line for line, _ in table["lines"]) if "lines" in table else _remove_errors(table["text"])
        task = StepsTask(text, build_declarations(table), tuple(table.get("given", ())), table.get("goal"), in_question)
        cases[name] = DerivationCase(table, task)
    return cases


def _load_bank_case(question_id, part_id, table):
    part = load_part(question_id, part_id)
    task = StepsTask(part.key.strip(), part.declarations, part.given, part.goal, in_question=True, reference=part.key)
    return DerivationCase(table, task)


CALCULUS_CASES = _load_cases("calculus_cases/*.toml")
CLASSIC_CASES = _load_cases("classic_derivations.toml", in_question=True)
PROBABILITY_CASES = _load_cases("../checking/probability/derivations.toml")
TEXTBOOK_CASES = _load_cases("textbook_cases/*.toml", "steps")
BANK_CASES = {
    f"{question_id}.{part_id}": _load_bank_case(question_id, part_id, table)
    for question_id, tables in load_tables("bank_derivations.toml").items()
    for part_id, table in tables.items()
}
