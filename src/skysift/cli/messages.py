"""Printing the library's messages, which name Python parameters, in the command line's terms."""

import re
from collections.abc import Iterable

import click

#: A parameter in backticks, with or without a value: `plane`, `beam="3px"` or `overwrite=True`.
_PARAMETER = re.compile(r"`(\w+)(?:=([^`]+))?`")


def translate_parameters(message: str, command: click.Command | None) -> str:
    """Replace each parameter in ``message`` with the option of ``command`` that sets it, if it has one."""
    options = {
        param.name: param for param in (command.params if command else ()) if isinstance(param, click.Option)
    }

    def format_option(match: re.Match[str]) -> str:
        name, value = match.groups()
        if (option := options.get(name)) is None:
            return match[0]
        long_name = next(spelling for spelling in option.opts if spelling.startswith("--"))
        if value is None or option.is_flag:
            return long_name
        value = value.strip("\"'")
        return f"{long_name} {value!r}" if " " in value else f"{long_name} {value}"

    return _PARAMETER.sub(format_option, message)


def echo_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines for the running command. Control characters, which may come from a file, are replaced."""
    context = click.get_current_context(silent=True)
    for line in lines:
        line = translate_parameters(line, context.command if context else None)
        click.echo("".join(character if character.isprintable() else "?" for character in line), err=err)


def format_count(count: int, noun: str) -> str:
    """Return a number with its noun.

    >>> format_count(1, "mosaic"), format_count(1200, "row")
    ('1 mosaic', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
