"""Messages, which a Python program and the command line each spell in their own way."""

import pickle
import warnings

import numpy as np
import pytest

import kernfold
from kernfold._messages import Argument, Message, Wording

X = np.sin(np.arange(36.0) ** 1.5).reshape(12, 3)
Y = np.arange(12) % 3


def bracketed(argument):
    return f"<{argument.name}>" if argument.value is None else f"<{argument.name} {argument.value}>"


def test_braces_and_names_in_a_value_stay_text():
    message = Message("Class {name} is small.", "Raise {tol}.", name="{gamma} {0} tol=1 }")
    assert message == "Class {gamma} {0} tol=1 } is small. Raise tol."
    assert message.spelled(bracketed) == "Class {gamma} {0} tol=1 } is small. Raise <tol>."


def test_a_message_inside_another_keeps_its_parts():
    inner = Message("{rank}{more}", rank=Argument.of("rank", "auto"), more=Wording(" or None"))
    outer = Message("Pass {inner}.", inner=inner)
    assert outer == 'Pass rank="auto" or None.'
    assert outer.spelled(bracketed) == "Pass <rank auto>."


def test_an_error_keeps_its_parts_through_a_pickle():
    with pytest.raises(kernfold.InvalidParameterError) as caught:
        kernfold.KernelPCA(3, rank=2).fit(X)
    twin = pickle.loads(pickle.dumps(caught.value))
    assert str(twin) == "rank must be at least n_components (3); got 2."
    assert twin.name == "rank"
    assert twin.args[0].spelled(bracketed) == "<rank> must be at least <n_components> (3); got 2."


@pytest.mark.parametrize(
    ("model", "start"),
    [
        (
            kernfold.KernelPCA(gamma="{tol}"),
            '<gamma> must be a number, "scale" or "auto"; got \'{tol}',
        ),
        (kernfold.KernelPCA(n_jobs=0), "<n_jobs> must be an integer other than 0"),
        (kernfold.KernelPCA(memory_limit="much"), "<memory_limit> must be a number of bytes"),
        (kernfold.KernelPCA(kernel="sigmoid", rank=4), '<rank> must be "auto" for a kernel'),
        (kernfold.LDA(shrinkage=2), "<shrinkage> must be a number from 0 to 1"),
        (kernfold.LDA(3), "<n_components 3> is too many"),
    ],
)
def test_only_a_python_program_is_offered_none(model, start):
    with pytest.raises(kernfold.KernfoldError, match="None") as caught:
        model.fit(X, Y)
    elsewhere = caught.value.args[0].spelled(bracketed)
    assert elsewhere.startswith(start)
    assert "None" not in elsewhere
    assert "callable" not in elsewhere


def test_a_warning_keeps_its_parts():
    with warnings.catch_warnings(record=True, action="always") as caught:
        kernfold.select_gamma(X, gammas=[1e-4, 1e-3])
    assert caught[-1].message.args[0].spelled(bracketed).startswith("The best <gamma>, 0.001,")
