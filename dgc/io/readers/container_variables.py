"""The variables of MATLAB 5 and HDF5 files. These functions run in a subprocess."""

import math
import re
from functools import partial
from typing import IO, Any

from dgc.io.readers.array_groups import list_variables
from dgc.io.readers.variables import Variable

_NUMERIC_CLASS = re.compile(r"double|single|logical|sparse|u?int\d+")


def list_mat_variables(stream: IO[bytes], sparse_bytes: int) -> dict[str, Variable]:
    """Return the variables. `sparse_bytes` estimates the size of one that is not dense."""
    from scipy.io import loadmat, whosmat

    def load_variable(key: str) -> Any:
        return loadmat(stream, variable_names=[key], spmatrix=False)[key]

    variables = {}
    for key, shape, matlab_class in whosmat(stream):
        dense_bytes = 8 * math.prod(shape)
        # The class "logical" covers both sparse and dense Boolean matrices.
        estimates = {"sparse": sparse_bytes, "logical": min(dense_bytes, 100 * sparse_bytes)}
        byte_count = estimates.get(matlab_class, dense_bytes + sparse_bytes)
        is_numeric = bool(_NUMERIC_CLASS.fullmatch(matlab_class))
        variables[key] = Variable(shape, byte_count, partial(load_variable, key), is_numeric)
        if (key, matlab_class, shape) == ("Problem", "struct", (1, 1)):  # SuiteSparse layout.
            del variables[key]
            problem = load_variable(key)[0, 0]
            for field in problem.dtype.names:
                variable = Variable.from_array(problem[field])
                variables[f"Problem.{field}"] = variable._replace(required_bytes=sparse_bytes / 2)
    return variables


def list_hdf5_variables(stream: IO[bytes]) -> dict[str, Variable]:
    import h5py

    return list_variables(h5py.File(stream, "r"))
