"""Error hints name flags on the command line and keywords in Python."""

import ast
import pickle
import re
from pathlib import Path

import pytest
from tblib import pickling_support

import dgc
from dgc.error_hints import translate_flags

#: Matches the notes of a graph's report, which name flags but are not error messages.
REPORT_NOTE_PATTERN = "name it with --weight|would use it|see --ids"


def test_hint_has_a_flag_in_the_cli_and_a_keyword_in_python(run_dgc):
    Path("a.csv").write_text(",b,c\nb,0,NA\nc,1,0\n")
    assert "pass --missing.\n" in run_dgc("info", "a.csv", "--format", "adjacency").error
    with pytest.raises(dgc.InputError, match=r"pass `missing=True`\. For a graph, `dgc.load`"):
        dgc.load("a.csv", format="adjacency")


def test_pickled_error_keeps_both_messages():
    with pytest.raises(dgc.BudgetError) as raised:
        dgc.generate(50_000_000, memory="100MiB")
    pickling_support.install(raised.value)  # As Dask does.
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error).endswith("Raise `memory`.")
    assert error.message.endswith("Raise --memory.")


def test_flags_inside_paths_and_ids_are_not_translated():
    message = "In runs/--force and a --force.csv, the id '--memory' is a duplicate."
    assert translate_flags(message) == message


def test_every_flag_in_a_library_message_has_a_keyword():
    root, texts = Path(dgc.__file__).parent, []
    for package in {path.parent for path in root.glob("*/__init__.py")} - {root / "cli"}:
        for path in package.rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts += [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    hints = [text for text in texts if isinstance(text, str) and re.search("--[a-z]", text)]
    assert len(hints) > 20
    untranslated = [text for text in hints if re.search("--[a-z]", translate_flags(f" {text}"))]
    assert [text for text in untranslated if not re.search(REPORT_NOTE_PATTERN, text)] == []
