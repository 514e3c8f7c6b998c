"""One module per command NAME, which defines `run_NAME` with `make_command`.

`dgc --help` imports all of them, so they defer every import of NumPy and of the library.
"""
