"""The input sizes from which a command forecasts its memory."""

import dgc
from dgc.cli.footprints import record_file_sizes
from dgc.execution.memory_forecast import get_forecast, open_forecast


def test_file_sizes_cover_label_files_and_stores(tmp_path):
    label_path, store_path = tmp_path / "labels.csv", tmp_path / "graph.zarr"
    label_path.write_text("".join(f"vertex{index},{index % 2}\n" for index in range(1000)))
    graph = dgc.generate(500, 2, output=store_path).graph
    with open_forecast():
        record_file_sizes(str(label_path), str(tmp_path / "missing.csv"), str(store_path))
        assert 1000 <= get_forecast().vertex_count < 2000
        assert get_forecast().edge_count == graph.n_edges
