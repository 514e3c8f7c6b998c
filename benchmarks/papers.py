"""Reproduce the experiments of the thesis and the paper that dgc implements.

Each part prints Markdown tables, with published values in brackets. docs/papers.md has the method.
"""

import argparse
from pathlib import Path

from harness import measure_time
from papers_clustering import run_table_3_1, run_table_3_2, run_table_a_1
from papers_kernels import run_figure_4_4, run_figure_4_5, run_table_4_2
from papers_links import run_table_4_1, run_table_4_3
from papers_regularity import run_section_5
from papers_run import ExperimentConfig
from papers_synthetic import run_figure_4_2, run_figure_4_3
from regularity import DATA_DIRECTORY
from threadpoolctl import threadpool_limits

PARTS = {
    "table-3.1": run_table_3_1,
    "table-3.2": run_table_3_2,
    "figure-4.2": run_figure_4_2,
    "figure-4.3": run_figure_4_3,
    "table-4.1": run_table_4_1,
    "table-4.2": run_table_4_2,
    "figure-4.4": run_figure_4_4,
    "table-4.3": run_table_4_3,
    "figure-4.5": run_figure_4_5,
    "table-a.1": run_table_a_1,
    "section-5": run_section_5,
}


def main() -> None:
    part_descriptions = "".join(f"\n  {name:12}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"parts:{part_descriptions}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all parts")
    parser.add_argument(
        "--data", type=Path, default=DATA_DIRECTORY, help="the directory of public data sets"
    )
    parser.add_argument("--images", type=Path, help="the directory to save the figures in")
    parser.add_argument("--full", action="store_true", help="use the published trial counts")
    parser.add_argument(
        "--plain-kernel", action="store_true", help="unscaled columns and the median bandwidth"
    )
    options = parser.parse_args()
    if unknown_parts := [name for name in options.parts if name not in PARTS]:
        parser.error(f"unknown part {unknown_parts[0]!r}; choose from {', '.join(PARTS)}")
    if not options.data.is_dir():
        parser.error(f"--data {options.data} is not a directory")
    config = ExperimentConfig(options.data, options.images, options.full, options.plain_kernel)
    for name in options.parts or PARTS:
        print(f"## {name}: {PARTS[name].__doc__}\n", flush=True)
        # On matrices this small, additional BLAS threads only add overhead.
        with measure_time() as seconds, threadpool_limits(1):
            PARTS[name](config)
        print(f"{seconds['cpu']:.1f} s of CPU\n", flush=True)


if __name__ == "__main__":
    main()
