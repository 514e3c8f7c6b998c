"""Compress graphs with stochastic block models, and cluster and predict links from the result."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, where editors and type checkers read them. Each is
# imported on first use, so that `dgc --help` imports neither NumPy nor Dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
