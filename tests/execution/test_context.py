"""The execution context, which stores the memory limit and the scratch directory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dgc.errors import InputError
from dgc.execution.context import (
    ExecutionContext,
    bind_resources,
    get_execution_context,
    get_scratch_directory,
    use_resources,
)
from dgc.execution.memory_budget import MemoryBudget


def test_nested_context_overrides_only_its_arguments():
    with use_resources("1GiB", "outer"):
        with use_resources(memory="2GiB"):
            assert get_execution_context() == (2**31, "outer")
        with use_resources(scratch="inner"):
            assert get_execution_context() == (2**30, "inner")
        assert MemoryBudget().limit == 2**30
    assert get_execution_context() == ExecutionContext()


def test_context_is_restored_after_an_exception():
    with pytest.raises(KeyboardInterrupt), use_resources("1GiB"):
        raise KeyboardInterrupt
    assert MemoryBudget().user_limit is None


def test_bind_resources_sets_the_context_from_keywords():
    @bind_resources
    def get_inner_context(*, memory=None, scratch=None):
        return get_execution_context()

    assert get_inner_context(memory=4096, scratch="spills") == (4096, "spills")
    with use_resources("1GiB"):
        assert get_inner_context() == (2**30, None)
    with pytest.raises(InputError, match="'lots' is not a valid memory size"):
        get_inner_context(memory="lots")


def test_context_does_not_leak_to_a_running_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(get_execution_context).result()
        with use_resources("1GiB"):
            assert pool.submit(get_execution_context).result() == ExecutionContext()


def test_scratch_directory_is_absolute_and_must_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert get_scratch_directory() is None
    with use_resources(scratch="spills"):
        with pytest.raises(InputError, match="spills does not exist"):
            get_scratch_directory()
        (tmp_path / "spills").mkdir()
        assert get_scratch_directory() == str(tmp_path.resolve() / "spills")
