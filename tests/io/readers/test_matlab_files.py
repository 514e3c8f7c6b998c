"""MATLAB and HDF5 files, whose parsers run in a subprocess."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import dgc
from dgc.io.readers import isolation


def test_corrupt_byte_that_crashes_scipy_raises_input_error(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"A": np.eye(3)})
    content = bytearray(path.read_bytes())
    content[176] = 0xFF  # The data type of the matrix's values.
    path.write_bytes(content)
    with pytest.raises(dgc.InputError, match=r"Cannot read .*a\.mat as a MATLAB file"):
        dgc.load(path)


@pytest.mark.parametrize("parser_name", ["crash_process", "loop_forever"])
def test_crash_or_timeout_of_parser_raises(monkeypatch, tmp_path, parser_name):
    monkeypatch.setattr(isolation, "BASE_TIMEOUT", 0.2)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "faulty_parsers.py").write_text(
        "import itertools, os\n"
        "def crash_process(stream): os.kill(os.getpid(), 9)\n"
        "def loop_forever(stream): sum(itertools.repeat(0))\n"
    )
    parser = getattr(__import__("faulty_parsers"), parser_name)
    with (
        pytest.raises(RuntimeError, match="crashed or timed out"),
        isolation.open_isolated_reader(io.BytesIO(), parser, 0),
    ):
        pass


@pytest.mark.usefixtures("in_process_parser")
def test_suitesparse_kind_declares_direction(tmp_path):
    problem = {"A": sp.csc_array(np.tri(3, k=-1)), "kind": "directed graph"}
    scipy.io.savemat(path := tmp_path / "a.mat", {"Problem": problem, "years": [1, 2]})
    graph = dgc.load(path)
    assert graph.directed
    assert "'years'" in str(graph.report)


@pytest.mark.parametrize("matlab_class", ["char", "cell"])
def test_matlab_hdf5_strings_are_ids(tmp_path, matlab_class):
    h5py = pytest.importorskip("h5py")

    def create_variable(key, values, matlab_class):
        dataset = file.create_dataset(key, data=np.asarray(values).T)
        dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return dataset

    rows = np.array([list(map(ord, name)) for name in ("ab", "é ")], np.uint16)
    with h5py.File(path := tmp_path / "a.mat", "w") as file:
        create_variable("A", np.ones((2, 2)), "double")
        if matlab_class == "cell":
            cells = [
                [create_variable(f"#refs#/{i}", [row], "char").ref] for i, row in enumerate(rows)
            ]
            rows = np.array(cells, h5py.ref_dtype)
        create_variable("names", rows, matlab_class)
    assert dgc.load(path).ids.tolist() == ["ab", "é"]
