"""The functions in numpy_cases mean under plait.jit what they mean under NumPy. A model wrote them."""

import importlib
import weakref
from pathlib import Path

import pytest
from jit_support import check
from plait._jit import source

TOPICS = sorted(file.stem for file in (Path(__file__).parent / "numpy_cases").glob("*.py"))


def cases_of(*topics):
    modules = (importlib.import_module(f"numpy_cases.{topic}") for topic in topics)
    found = (own for module in modules for own in vars(module).values() if hasattr(own, "makers"))
    return [pytest.param(own, id=own.__name__) for own in found]


@pytest.mark.parametrize("function", cases_of(*TOPICS))
def test_from_source(function):
    result = check(function, *function.makers)
    assert function.__name__.endswith("_raises") or not isinstance(result, Exception)


@pytest.mark.parametrize("function", cases_of("calls", "control_flow", "errors", "scientific"))
def test_from_bytecode(function, monkeypatch):
    monkeypatch.setattr(source, "_definition_in", lambda lines, code: None)
    monkeypatch.setattr(source, "_sources", weakref.WeakKeyDictionary())
    check(function, *function.makers)
