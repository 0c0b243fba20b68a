"""A remark about something else is set aside, and one that can change the value is handed back."""

import pytest

from tests.bank.built_in import load_part

CACHE = ("kv-cache-memory", "bytes")
DRAWS = ("inverted-dropout", "draw-cost")
GINI = ("gini-impurity", "maximum")
LEFT_OUT = ("out-of-bag-share", "left-out")
SLOPE = ("gan-non-saturating-loss", "minimax-slope")
WEIGHT = ("xgboost-leaf-weight", "best-weight")
WINDOW = ("moving-average-memory", "window")


@pytest.mark.parametrize(
    ("location", "answer"),
    [
        (CACHE, "4LGdT, the query heads don't matter"),
        (DRAWS, "8192, none in evaluation mode"),
        (DRAWS, "8192，推理时不抽"),
        (GINI, "1 - 1/K, attained at the uniform distribution"),
        (GINI, "均匀分布时最大，为 1-1/K"),
        (SLOPE, "-D (saturates when D ≈ 0)"),
        (SLOPE, "-D，D接近0时梯度消失"),
        (WEIGHT, "-G/(H+λ), not the mean residual"),
    ],
)
def test_side_remark_is_set_aside(grade, location, answer):
    verdict = grade(load_part(*location), answer)
    assert verdict.accepted, verdict.message
    assert "not checked" in verdict.message


@pytest.mark.parametrize(
    "remark",
    [
        *("drop the minus", "never mind", "modulo a constant", "through a sigmoid", "H replaces G", "the leaf gain"),
        *("not the best weight", "a lower bound", "one of several options", "lambda is zero", "when H = 2"),
        *("外面套一层sigmoid", "差一个常数", "漏了学习率", "需要除以样本数", "也就是分裂增益", "肯定不是的"),
    ],
)
def test_remark_on_value_is_handed_back(grade, remark):
    assert grade(load_part(*WEIGHT), f"-G/(H+λ), {remark}").status == "unreadable"


@pytest.mark.parametrize(
    ("location", "answer", "status"),
    [
        (LEFT_OUT, "(1-1/n)^n, which tends to 1/e", "correct"),
        (LEFT_OUT, "(1-1/n)^n, about 0.37 for large n", "correct"),
        (LEFT_OUT, "(1-1/n)^n，n很大时约为36.8%", "correct"),
        (LEFT_OUT, "(1-1/n)^n, which tends to 1/2", "unreadable"),
        (LEFT_OUT, "1 - (1-1/n)^n, which tends to 1 - 1/e", "wrong"),
        (WINDOW, "1/(1-β), e.g. 10 for β = 0.9", "correct"),
        (WINDOW, "1/(1-β)，β=0.99时为100", "correct"),
        (WINDOW, "1/(1-β), 9 for β = 0.9", "unreadable"),
        (GINI, "1 - 1/K, when the node is pure", "unreadable"),
        (GINI, "均匀分布时最小，为 1-1/K", "unreadable"),
    ],
)
def test_special_case_is_checked(grade, location, answer, status):
    assert grade(load_part(*location), answer).status == status


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("8192, the batch has 32 rows", "correct"),
        ("8192, the batch has 4*4 = 32 rows", "unreadable"),
        ("32, the batch has 8192 entries", "unreadable"),
        ("32, the mask is random", "wrong"),
    ],
)
def test_number_in_aside_is_never_graded(grade, answer, status):
    assert grade(load_part(*DRAWS), answer).status == status
