"""Every public docstring has an example, which pytest runs as a doctest."""

import doctest
import inspect

import pytest

import dgc
from dgc import estimators

PUBLIC_OBJECTS = {name: getattr(dgc, name) for name in dgc.__all__} | {
    name: value
    for name, value in inspect.getmembers(estimators, inspect.isclass)
    if value.__module__ == estimators.__name__ and not name.startswith("_")
}


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_has_runnable_example(name):
    docstring = PUBLIC_OBJECTS[name].__doc__ or ""
    examples = doctest.DocTestParser().get_examples(docstring)
    assert examples
    assert not docstring.lstrip().startswith(("Examples", ">>>"))
    assert not any(example.options.get(doctest.SKIP) for example in examples)
