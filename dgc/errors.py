"""Errors that the user can fix. The command line prints them without a traceback."""

from dgc.error_hints import translate_flags


class DgcError(Exception):
    """The base class of dgc's errors. The message tells the user what to change.

    Examples
    --------
    >>> import dgc
    >>> try:
    ...     dgc.load("no-such-file.txt")
    ... except dgc.DgcError as error:
    ...     print("no-such-file.txt" in str(error))
    True
    """

    @property
    def message(self) -> str:
        """The message with command-line flags. `str(error)` has Python keywords instead."""
        return super().__str__()

    def __str__(self) -> str:
        return translate_flags(self.message)


class InputError(DgcError, ValueError):
    """An invalid file, object or argument. It is also a `ValueError`.

    Examples
    --------
    >>> import dgc
    >>> dgc.compress([(1, 2), (2, 3)], k=10)
    Traceback (most recent call last):
    dgc.errors.InputError: k is 10, but the graph has only 3 vertices.
    """


# With the base classes in the opposite order, Dask cannot unpickle this error from a worker.
class BudgetError(MemoryError, DgcError):
    """A job needs more memory than its budget. It is also a `MemoryError`.

    Examples
    --------
    >>> import dgc
    >>> dgc.generate(50_000_000, memory="100MiB")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    dgc.errors.BudgetError: ... but the budget is 100MiB...
    """


class StoreError(DgcError, OSError):
    """A store or output is missing, corrupt, unfinished or already exists. Also an `OSError`.

    Examples
    --------
    >>> import dgc
    >>> dgc.load_summary("no-such-summary.zarr")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    dgc.errors.StoreError: ...no-such-summary.zarr does not exist.
    """
