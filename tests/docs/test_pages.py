"""Tests that the code in the manual runs and that its commands parse."""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

import dgc
from dgc.cli import cli

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The commands of other pages require user data, hours of CPU time or a cluster.
PAGES_WITH_RUNNABLE_COMMANDS = {"tutorial.md", "using.md", "pictures.md", "regularity.md"}
# Functions that create the files which a page assumes to exist.
PAGE_SETUP = {
    "README.md": lambda: dgc.generate(300, 3, output="demo.txt"),
    "format.md": lambda: dgc.generate(300, 3, output="graph.zarr"),
    "summary-format.md": lambda: dgc.compress(dgc.generate(300, 3).graph).save("summary.zarr"),
    "clusters.md": lambda: dgc.generate(300, 3, output="edges.txt"),
}


def iterate_code_blocks(page):
    """Yield the language and text of each code block, padded to keep its line numbers."""
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield match[1], "\n" * text.count("\n", 0, match.start(2)) + match[2]


def split_lines(block):
    return [line.strip() for line in block.replace("\\\n", " ").splitlines() if line.strip()]


def check_options(line):
    _, name, *arguments = shlex.split(line, comments=True)
    root_context = click.Context(cli)
    command = cli.get_command(root_context, name)
    assert command, line
    command.make_parser(click.Context(command, root_context)).parse_args(arguments)


def redirect_to_test_cluster(code, cluster):
    """Return `code` with the address of the test cluster and with local paths."""
    code = code.replace("tls://scheduler:8786", "ADDRESS")
    assert "://" not in code, "the code contains a URL other than that of the test cluster"
    code = code.replace("/shared/edges", "edges.txt").replace("/shared/", "")
    return code.replace("ADDRESS", cluster.scheduler_address)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if any(language == "python" for language, _ in iterate_code_blocks(page))
    ],
    ids=lambda page: page.name,
)
def test_page_code_runs(page, run_dgc, request):
    if page.name in PAGE_SETUP:
        PAGE_SETUP[page.name]()
    namespace, output_lines = {}, []
    for language, block in iterate_code_blocks(page):
        if language == "python":
            if "://" in block:
                block = redirect_to_test_cluster(block, request.getfixturevalue("cluster"))
            exec(compile(block, str(page), "exec"), namespace)
        elif language == "sh" and page.name in PAGES_WITH_RUNNABLE_COMMANDS:
            output_lines = []
            for line in split_lines(block):
                program, *arguments = shlex.split(line, comments=True)
                assert program == "dgc"
                result = run_dgc(*arguments)
                assert result.exit_code == 0, f"{line}\n{result.stderr}"
                output_lines += split_lines(result.stdout)
        elif language == "text" and page.name == "tutorial.md":
            for line in split_lines(block):
                assert line in output_lines


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for _, block in iterate_code_blocks(page):
        for line in split_lines(block):
            for command_line in line.split(" && "):
                if command_line.startswith("dgc "):
                    check_options(command_line)


@pytest.mark.parametrize("name", cli.list_commands(click.Context(cli)))
def test_help_shows_an_example(name, run_dgc):
    examples = split_lines(re.split(r"Examples?:", run_dgc(name, "--help").stdout)[1])
    assert any(line.startswith(f"dgc {name} ") for line in examples)
    for line in examples:
        check_options(line)


def test_check_options_rejects_unknown_option():
    with pytest.raises(click.NoSuchOption):
        check_options("dgc compress edges.txt --blocks 3")


def test_reference_hook_renders_every_public_name_and_command():
    hook = runpy.run_path(ROOT / "docs" / "reference.py")["on_page_markdown"]
    markdown = hook("<!-- api -->\n<!-- commands -->")
    for name in dgc.__all__:
        assert f"### `{name}`" in markdown
    for name in cli.list_commands(click.Context(cli)):
        assert f"## dgc {name}\n" in markdown


def test_every_page_command_and_example_is_listed():
    readme = PAGES[0].read_text(encoding="utf-8")
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in readme
    for name in cli.list_commands(click.Context(cli)):
        assert f"`dgc {name}`" in readme
    index = (ROOT / "docs" / "index.md").read_text(encoding="utf-8")
    for example in (ROOT / "examples").glob("*.py"):
        assert f"`{example.name}`" in index
