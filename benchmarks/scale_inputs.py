"""Input generation and scoring for the scale benchmark. Each runs in a separate process."""

from itertools import pairwise
from pathlib import Path

import numpy as np

BLOCK_COUNT = 16
SHARD_EDGES = 1 << 24
#: An odd multiplier is a bijection modulo 2**32. It decorrelates string ids from vertex indices.
ID_MULTIPLIER = 2654435761


def write_shuffled_edges(directory, vertex_count, edge_count, file_format):
    """Write a planted graph to `directory/edges` with shuffled edges and endpoints."""
    import shutil

    import dgc

    directory, rng = Path(directory), np.random.default_rng(0)
    planted = dgc.generate(
        vertex_count,
        BLOCK_COUNT,
        degree=2 * edge_count / vertex_count,
        output=directory / "generated.zarr",
        memory="2GiB",
    )
    np.save(directory / "truth.npy", planted.labels)
    shard_paths = [directory / f"shard-{i}" for i in range(-(-edge_count // SHARD_EDGES))]
    for start, stop in pairwise(planted.graph.borders.tolist()):
        rows = planted.graph.channels.out_matrix.read_rows(start, stop)
        row = np.repeat(np.arange(start, stop, dtype=np.int32), np.diff(rows.indptr))
        pairs = np.c_[row, rows.indices][row < rows.indices]
        pairs = rng.permutation(pairs.view(np.int64).reshape(-1))
        for shard_path, shard_pairs in zip(
            shard_paths, np.array_split(pairs, len(shard_paths)), strict=True
        ):
            with open(shard_path, "ab") as file:
                shard_pairs.tofile(file)
    shutil.rmtree(directory / "generated.zarr")
    (directory / "edges").mkdir()
    for shard_path in shard_paths:
        u, v = rng.permutation(np.fromfile(shard_path, np.int64)).view(np.int32).reshape(-1, 2).T
        is_swapped = rng.random(len(u), np.float32) < 0.5
        _write_edges(
            directory / "edges" / shard_path.name,
            np.where(is_swapped, v, u),
            np.where(is_swapped, u, v),
            file_format,
        )
        shard_path.unlink()
    return planted.n_edges


def _write_edges(stem, source, target, file_format):
    import pyarrow as pa
    from pyarrow import compute, csv, parquet

    if file_format == "text":
        options = csv.WriteOptions(include_header=False, delimiter="\t")
        csv.write_csv(pa.table({"source": source, "target": target}), f"{stem}.txt", options)
        return

    def make_string_ids(vertices):
        numbers = pa.array(vertices.astype(np.uint32) * np.uint32(ID_MULTIPLIER)).cast(pa.string())
        return compute.binary_join_element_wise("user", numbers, "_")

    table = pa.table({"source": make_string_ids(source), "target": make_string_ids(target)})
    parquet.write_table(table, f"{stem}.parquet")


def compute_summary_nmi(truth_file, summary_store):
    """Return the NMI of a summary's labels with the planted ones."""
    import pyarrow as pa
    from pyarrow import compute, parquet
    from sklearn.metrics import normalized_mutual_info_score

    import dgc

    summary = dgc.load_summary(summary_store)
    if truth_file.endswith(".parquet"):
        true_labels = parquet.read_table(truth_file)["block"].to_numpy()
    else:
        true_labels = np.load(truth_file)
    vertices = summary.ids
    if vertices.dtype.kind not in "iu":
        numbers = compute.utf8_slice_codeunits(pa.array(vertices), len("user_")).cast(pa.uint32())
        vertices = numbers.to_numpy() * np.uint32(pow(ID_MULTIPLIER, -1, 2**32))
    return normalized_mutual_info_score(true_labels[vertices], summary.labels)
