"""A MkDocs hook that fills the reference pages from the docstrings and from click.

The docstrings use `name : description`, which a numpydoc parser would read as `name : type`.
"""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import click

import dgc
from dgc import estimators
from dgc.cli import cli

_HEADING_PATTERN = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_FIELD_PATTERN = re.compile(r"^(\S.*?) : ", re.MULTILINE)
_EXAMPLE_PATTERN = re.compile(r"^>>>.*(?:\n.+)*", re.MULTILINE)


def on_page_markdown(markdown: str, **_: Any) -> str:
    renderers = {"<!-- api -->": _render_api, "<!-- commands -->": _render_commands}
    for marker, render_section in renderers.items():
        if marker in markdown:
            markdown = markdown.replace(marker, "\n\n".join(render_section()))
    return markdown


def _render_commands() -> Iterator[str]:
    root = click.Context(cli, info_name="dgc", terminal_width=88, **cli.context_settings)
    for name in cli.list_commands(root):
        command = cli.get_command(root, name)
        yield f"## dgc {name}"
        yield f"```text\n{command.get_help(click.Context(command, root, name))}\n```"


def _render_api() -> Iterator[str]:
    public_objects = {name: getattr(dgc, name) for name in dgc.__all__}
    classes = {name: value for name, value in public_objects.items() if inspect.isclass(value)}
    errors = {name: value for name, value in classes.items() if issubclass(value, Exception)}
    groups = {
        "Functions": {
            name: public_objects[name] for name in public_objects.keys() - classes.keys()
        },
        "Classes": {name: classes[name] for name in classes.keys() - errors.keys()},
        "Errors": errors,
        "scikit-learn estimators": {
            f"estimators.{name}": value
            for name, value in inspect.getmembers(estimators, inspect.isclass)
            if value.__module__ == estimators.__name__ and not name.startswith("_")
        },
    }
    for title, members in groups.items():
        yield f"## {title}"
        for name, value in sorted(members.items()):
            yield f"### `{name}`"
            # Only functions and estimators are called by users. Other classes are results.
            if inspect.isfunction(value) or name.startswith("estimators."):
                yield _render_signature(f"dgc.{name}", value)
            yield from _render_docstring(value)
            if inspect.isclass(value):
                yield from _render_members(value)


def _render_members(cls: type) -> Iterator[str]:
    dgc_bases = [base for base in reversed(cls.__mro__) if base.__module__.startswith("dgc.")]
    members = {name: member for base in dgc_bases for name, member in vars(base).items()}
    for name, member in members.items():
        is_method = inspect.isfunction(member)
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_method or is_property) and member.__doc__:
            yield f"#### `{cls.__name__}.{name}`"
            if is_method:
                yield _render_signature(name, member)
            yield from _render_docstring(member)


def _render_signature(name: str, function: Any) -> str:
    # Annotations may use names that are imported only for type checking.
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    call = click.wrap_text(f"{name}{inspect.Signature(parameters)}", 80, subsequent_indent="    ")
    return f"```python\n{call}\n```"


def _render_docstring(value: Any) -> Iterator[str]:
    introduction, *sections = _HEADING_PATTERN.split(inspect.getdoc(value) or "")
    yield _fence_examples(introduction)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield _fence_examples(body)
        else:
            yield _FIELD_PATTERN.sub(r"\n`\1`\n:   ", body)


def _fence_examples(text: str) -> str:
    return _EXAMPLE_PATTERN.sub(r"\n```pycon\n\g<0>\n```", text)
