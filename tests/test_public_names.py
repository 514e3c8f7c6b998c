"""The lazily imported names of the `dgc` package."""

import pkgutil

import dgc


def test_no_submodule_has_the_name_of_a_public_function():
    """Importing such a submodule would replace the function as an attribute of `dgc`."""
    submodules = {module.name for module in pkgutil.iter_modules(dgc.__path__)}
    assert "compress" in dgc.__all__
    assert "compression" in submodules
    assert submodules & set(dgc.__all__) == set()
