"""Defects outside the update itself, and the verdict's account of the code that it does not cover."""

import pytest

from quizlab.grading.rules import grade_rule
from quizlab.grading.tasks import RuleTask

STEP = """def step(w, g, v, lr, mu):
    old = w.copy()
    v *= mu
    v += g
    w -= lr*v
    return w, v"""
LOOP = """def fit(X, y, w0, lr, mu, n):
    w, v, costs = w0.copy(), 0, []
    for i in range(n):
        predictions = X @ w
        g = grad(w, X, y)
        v = mu*v + g
        w -= lr*v
        costs.append(loss(w))
    return w, costs"""
CLASS = """class Heavy:
    def __init__(self, lr=0.1, mu=0.9, nesterov=False):
        self.lr = lr
        self.mu, self.nesterov = mu, nesterov
        self.v = 0
    def step(self, w, g):
        self.v = self.mu*self.v + g
        if self.nesterov:
            w -= self.lr*(g + self.mu*self.v)
        else:
            w -= self.lr*self.v
        return w"""
SUBCLASS = CLASS.replace("Heavy", "Heavy(Base)")
ADAM = """def step(w, g, m, v, peak, t, lr, b1, b2, eps, amsgrad=False):
    m = b1*m + (1 - b1)*g
    v = b2*v + (1 - b2)*g**2
    peak = np.maximum(peak, v)
    v_hat = (peak if amsgrad else v)/(1 - b2**t)
    return w - lr*m/(1 - b1**t)/(np.sqrt(v_hat) + eps), m, v, peak"""


def grade_edit(text, old, new, reference="momentum"):
    assert old in text
    return next(grade_rule(RuleTask(text.replace(old, new), reference)))


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        pytest.param(STEP, "return w, v", "return v", id="state for the next step"),
        pytest.param(STEP, "return w, v", "return w, v, g", id="gradient beside the parameters"),
        pytest.param(STEP, "return w, v", "return loss(w)", id="loss"),
        pytest.param(STEP, "v, lr, mu", "v", id="global hyperparameters"),
        pytest.param(LOOP, "return w, costs", "return costs, w, g", id="parameters after the losses"),
        pytest.param(LOOP, "return w, costs", "return costs, i", id="only losses and a count"),
        pytest.param(LOOP.replace("w0.copy()", "w0"), "return w,", "return w0,", id="alias of the parameters"),
        pytest.param(CLASS, "return w", "return self", id="optimizer"),
        pytest.param(CLASS, "self.lr = lr", "self.lr = RATE", id="module constant"),
        pytest.param("rate = 0.1\n" + CLASS, "self.lr = lr", "self.lr = rate", id="defined global"),
        pytest.param(SUBCLASS, "self.lr = lr", "super().__init__(lr)", id="attribute of the base class"),
        pytest.param(CLASS, "if self.nesterov", "if False", id="ignored flag"),
    ],
)
def test_correct_edit_is_accepted(text, old, new):
    verdict = grade_edit(text, old, new)
    assert verdict.accepted, verdict.message


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        *(
            pytest.param(STEP, "return w, v", f"return {item}", id=f"step: {item}")
            for item in ("g, v", "old, v", "v, v")
        ),
        pytest.param(LOOP + "\nw, costs = fit(X, y, w0, 0.1, 0.9, 50)", "return w,", "return g,", id="called loop"),
        *(pytest.param(CLASS, "return w", f"return {item}", id=f"method: {item}") for item in ("g", "self.v")),
        *(
            pytest.param(LOOP, "return w,", f"return {item},", id=f"loop: {item}")
            for item in ("g", "v", "w0", "predictions")
        ),
    ],
)
def test_result_without_new_parameters_is_refused(text, old, new):
    verdict = grade_edit(text, old, new)
    assert verdict.status == "unreadable"
    assert verdict.notes[0].code in ("python.other_result", "python.result_not_returned")


@pytest.mark.parametrize(
    ("text", "old", "new", "expected_text"),
    [
        pytest.param(STEP, "lr*v", "eta*v", "eta is read on line 5", id="rate beside an unused argument"),
        pytest.param(STEP, "v += g", "v += grad", "grad is read on line 4", id="gradient beside an unused argument"),
        pytest.param(STEP, "return w, v", "return w, vel", "vel is read on line 6", id="returned name"),
        pytest.param(CLASS, "self.v = 0", "self.v = np.zeros(d)", "d is read on line 5", id="name in a constructor"),
        pytest.param(CLASS, "return w", "self.t += 1", "self.t is read on line 12", id="attribute off the update"),
        pytest.param(SUBCLASS, "self.v = 0", "pass", "self.v is read on line 7", id="state of a subclass"),
        pytest.param(SUBCLASS, "self.lr = lr", "pass", "self.lr is read on line 11", id="argument not stored"),
        pytest.param(
            SUBCLASS.replace("self.lr*", "self.eta*"), "self.lr = lr", "pass", "self.eta is read", id="rate not stored"
        ),
        pytest.param(ADAM, "v_hat =", "scaled =", "v_hat is read on line 6", id="intermediate value"),
    ],
)
def test_unbound_read_is_named_with_its_line(text, old, new, expected_text):
    verdict = grade_edit(text, old, new, "adam" if text is ADAM else "momentum")
    assert verdict.status == "unreadable"
    assert expected_text in verdict.message


@pytest.mark.parametrize(
    ("text", "reference", "old", "new"),
    [
        pytest.param(CLASS, "momentum", "(g + self.mu", "(g - self.mu", id="nesterov"),
        pytest.param(CLASS.replace("mu=0.9", "mu=0"), "momentum", "(g + self.mu", "(g - self.mu", id="momentum of 0"),
        pytest.param(ADAM, "adam", "np.maximum", "np.minimum", id="amsgrad"),
    ],
)
def test_branch_of_catalogue_flag_is_graded(text, reference, old, new):
    assert grade_edit(text, old, old, reference).accepted
    verdict = grade_edit(text, old, new, reference)
    assert (verdict.status, verdict.notes[0].code) == ("undecided", "python.option_mismatch")


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        pytest.param(
            "def f(w, g, lr, wd=0):\n    if wd:\n        g = g.copy()\n        g -= wd*w\n    w -= lr*g",
            "Not graded: the branch for wd (lines 3–4).",
            id="if",
        ),
        pytest.param(
            "def f(w, g, lr, plain=True):\n    if plain:\n        return w - lr*g\n    return w + lr*g",
            "Not graded: the else branch of plain (line 4).",
            id="early return",
        ),
        pytest.param(
            "def f(w, g, lr, signed=False):\n    w -= lr*(np.sign(g) if signed else g)",
            "Not graded: the branch for signed (line 2).",
            id="conditional expression",
        ),
        pytest.param(
            "def f(w, g, lr, wd=0):\n    w -= lr*(g - wd*w)",
            "wd=0; the verdict does not cover other settings",
            id="term",
        ),
        pytest.param(
            "def slope(w):\n    return simulate(w)\ndef grad(w):\n    return slope(w)\n"
            "for _ in range(9):\n    w -= lr*grad(w)",
            "Not graded: slope (lines 1–2).",
            id="helper of a gradient function",
        ),
        pytest.param(
            "class Layer:\n    def backward(self, delta):\n        self.dw = self.x.T @ delta\n"
            "    def update(self, lr):\n        self.w -= lr*self.dw",
            "Not graded: backward (lines 2–3).",
            id="backward method",
        ),
    ],
)
def test_verdict_lists_ungraded_code(text, expected_text):
    verdict = next(grade_rule(RuleTask(text, "sgd")))
    assert verdict.accepted
    assert expected_text in verdict.message
    assert verdict.message_in("zh")


def test_mismatch_with_constant_named_like_state_is_unreadable():
    text = "def step(w, g, w_prev, lr, mu):\n    return w - lr*g + mu*(w - w_prev)"
    verdict = next(grade_rule(RuleTask(text, "momentum")))
    assert verdict.status == "unreadable"
    assert "w_prev is a constant" in verdict.message
