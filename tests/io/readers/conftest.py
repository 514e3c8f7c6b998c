"""Fixtures for the tests of readers."""

from contextlib import nullcontext

import pytest

from dgc.io.readers import array_files


@pytest.fixture
def in_process_parser(monkeypatch):
    """Parse MATLAB and HDF5 files without a subprocess, which takes a second to start."""
    monkeypatch.setattr(
        array_files, "open_isolated_reader", lambda stream, parse, _: nullcontext(parse(stream))
    )
