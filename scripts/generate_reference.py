"""Write docs/commands.md from the Click commands, and docs/python.md from the docstrings."""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import skysift
from skysift.cli.main import main

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"

#: The documented names that the root package does not export, each with its documented members.
MODULE_NAMES = {
    "runs.folder.open_run": (),
    "runs.folder.Run": ("settings", "locate"),
    "objects.outlines.Outline": ("slices", "to_polygon"),
    "runs.labels.LabelBook": ("update", "entries", "unmatched", "get_disputed"),
    "runs.labels.Entry": (),
    "runs.labels.Annotation": (),
    "runs.decisions.api.join_candidates": (),
    "runs.decisions.api.detach_component": (),
    "runs.exports.choice.choose": (),
    "runs.exports.files.write_file": (),
    "simulate.sky.simulate_sky": (),
}

_SECTION_HEADING = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)
_SECTION_ENTRY = re.compile(r"^(\S.*)((?:\n+ +.*)*)", re.MULTILINE)


def generate_pages() -> dict[Path, str]:
    """Return the Markdown of each reference page, by its path."""
    return {
        DOCS_DIRECTORY / name: "\n\n".join(filter(None, blocks)) + "\n"
        for name, blocks in (("commands.md", _format_commands()), ("python.md", _format_python_api()))
    }


def _format_commands() -> Iterator[str]:
    yield "# Commands"
    yield "`make reference` generates this page. `skysift COMMAND --help` shows the same text."
    root = click.Context(main, info_name="skysift")
    first_commands: dict[tuple[str, str], str] = {}
    for name, command in main.commands.items():
        context = click.Context(command, root, info_name=name)
        yield f"## {name}"
        yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
        yield inspect.cleandoc(command.help).replace("\b\n", "")
        rows, shared_options = [], {}
        for option in command.params:
            if not isinstance(option, click.Option) or not (record := option.get_help_record(context)):
                continue
            if (first_command := first_commands.setdefault(record, name)) != name:
                shared_options.setdefault(first_command, []).append(
                    f"`{next(flag for flag in option.opts if flag.startswith('--'))}`"
                )
            else:
                usage, description = record[0].replace("|", " or "), " ".join(record[1].split())
                rows.append(f"| `{usage}` | {description.replace('|', r'\|')} |")
        if rows:
            yield "\n".join(["| Option | Meaning |", "|---|---|", *rows])
        yield " ".join(
            f"As for [`{other}`](#{other}): {', '.join(options)}."
            for other, options in shared_options.items()
        )


def _format_python_api() -> Iterator[str]:
    yield "# Python"
    yield "`make reference` generates this page. Pixel positions are 0-based `(x, y)`; arrays are `[y, x]`."
    functions_first = sorted(skysift.__all__, key=lambda name: (name not in ("scan", "score"), name < "a"))
    for name, members in (dict.fromkeys(functions_first, ()) | MODULE_NAMES).items():
        value = pkgutil.resolve_name(f"skysift.{name}")
        yield f"## {name.rpartition('.')[2]}"
        yield f"```py\n{_format_signature(f'skysift.{name}', value)}\n```"
        yield from _format_docstring(inspect.getdoc(value))
        for member_name in members:
            member = getattr(value, member_name)
            description = "\n\n".join(_format_docstring(inspect.getdoc(member) or ""))
            yield f"`.{_format_signature(member_name, member)}`: {description}".removesuffix(": ")


def _format_signature(name: str, value: Any) -> str:
    """Return a call without annotations, or only ``name`` for a property or an exception."""
    if not callable(value) or (isinstance(value, type) and issubclass(value, Exception)):
        return name
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    # A function's repr holds its address, which differs in every process.
    call = re.sub(r"<function .*? at \w+>", "...", f"{name}{inspect.Signature(parameters)}")
    return textwrap.fill(call, 100, subsequent_indent="    ")


def _format_docstring(docstring: str) -> Iterator[str]:
    """Convert a numpydoc docstring to Markdown blocks."""
    summary, *sections = _SECTION_HEADING.split(docstring.replace("``", "`"))
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        elif title in ("Notes", "References"):
            yield body.strip()
        else:
            yield f"**{title}**"
            yield "\n".join(
                f"- `{name.partition(' : ')[0] if text else name}`: {' '.join(text.split())}".removesuffix(
                    ": "
                )
                for name, text in _SECTION_ENTRY.findall(body)
            )


if __name__ == "__main__":
    for path, text in generate_pages().items():
        path.write_text(text, encoding="utf-8")
