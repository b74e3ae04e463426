import contextlib

import pytest
from forcing import forced


@pytest.fixture
def force():
    """Make the planner take one route, with the compiled loops or NumPy, on a few hundred rows."""
    with contextlib.ExitStack() as stack:
        yield lambda *given, **named: stack.enter_context(forced(*given, **named))
