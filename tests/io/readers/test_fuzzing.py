"""Mutated files either load as a valid graph or raise DgcError.

DGC_FUZZ_ROUNDS sets the number of mutated copies of each sample.
"""

import os
import random

import numpy as np
import pytest

import dgc
from dgc.io.readers.delimited.small_tables import read_table
from tests.io.readers.samples import TEXT_SAMPLES, make_random_graph, write_sample

ROUND_COUNT = int(os.getenv("DGC_FUZZ_ROUNDS", "60"))
TOKENS = [
    *(bytes([byte]) for byte in b"\n\r\t \"',;:|#%*[]{}<>&=-.0e\0\xff"),
    *b"nan 1e999 -1 0 007 4294967296 99999999999999999999 \xef\xbb\xbf \xc3\xa9 \xc2\xb2".split(),
    *b'source weight graph node edge id *Arcs *Matrix *Edgeslist </data> <node/> "" ::'.split(),
]
LITERAL_SAMPLES = {
    "out.konect": "% bip weighted\n% 3 2 2\n1 1 2 1217567877\n1 2 3 1217567878\n2 1 1 1217567879\n",
    "sheet.csv": '\ufeffT;;\r\nSource;Target;Weight;Type\r\n"a";b;1,5;Directed\r\n#c;a;2;Directed',
    "lists.net": '*Network n\n*Vertices 3 1\n1 "a b"\n*Arcslist\n1 2 3\n*Matrix\n0 2\n',
    "lists.adjlist": "# about\na: b c\nb: c\nd:\n",
    "pathway.sif": "a\tpp\tb\tc d\nb\tpd\tc\ne\n",
    "groups.hyperedges": "1,2,3\n2,4\n5\n",
    "roads.gr": "c about\np sp 3 3\nn 1 s\na 1 2 5\na 2 3 1\na 3 2 2\n",
    "layers.net": "*Vertices 3\n*Bipartite 3\n1 3\n*Multilayer\n1 1 2 3 2\n*Inter\n1 1 2\n",
    "tiny.txt": "a b\n",
}


def mutate_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(min(len(data), rng.choice([40, 10**6])) + 1)
        stop = start + rng.choice([0, 0, 1, 1, 4, 30, 10**6])
        copy_offset = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [rng.choice(TOKENS), rng.choice(TOKENS), b"", data[copy_offset : copy_offset + 30]]
        )
        data = data[:start] + replacement + data[stop:]
    return data


def check_graph(path):
    graph = dgc.load(path, memory="4GiB")
    if graph.n_vertices > 10**5:
        return
    matrix, report = graph.to_scipy(), graph.report
    matrix.check_format(full_check=True)
    assert np.isfinite(matrix.data).all()
    assert len(graph.ids) == graph.n_vertices > 0
    assert matrix.nnz == graph.n_entries
    assert graph.directed or not (matrix != matrix.T).nnz
    assert report.records == report.edges + report.merged + report.zeros
    assert report.merged >= 0


def check_table(path):
    table = read_table(path)
    assert (
        len(table.get_strings(table.column_count - 1))
        == len(table.get_ids(0))
        == len(table.get_numbers(0, True))
    )


# Binary formats are omitted, because SciPy, NumPy, h5py and pyarrow parse them.
@pytest.mark.parametrize(
    ("name", "check"),
    [
        *((name, check_graph) for name in [*TEXT_SAMPLES, *LITERAL_SAMPLES]),
        ("edges.csv", check_table),
    ],
)
def test_mutated_files_load_or_raise_dgc_error(tmp_path, name, check):
    if name in LITERAL_SAMPLES:
        data = LITERAL_SAMPLES[name].encode()
    else:
        data = write_sample(tmp_path, name, make_random_graph(0, weighted=True, n=6))[
            0
        ].read_bytes()
    rng, error_count = random.Random(name), 0
    round_count = 0
    # Few mutations leave a matrix valid, so the loop continues until one mutated file loads.
    while round_count < ROUND_COUNT or error_count == round_count < 10 * ROUND_COUNT:
        round_count += 1
        (tmp_path / name).write_bytes(sample := mutate_bytes(data, rng))
        try:
            check(tmp_path / name)
        except dgc.DgcError as error:
            assert name in str(error) or "sum to more than" in str(error), sample
            error_count += 1
        except Exception as error:
            error.add_note(f"File content: {sample!r}")
            raise
    assert 0 < error_count < round_count
