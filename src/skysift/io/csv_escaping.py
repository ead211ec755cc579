"""Cells that survive a spreadsheet: text stays text, and a heading is known however it is retyped."""

import re

# Text that already looks guarded is guarded again, so that the guard can always be taken off.
_FORMULA = re.compile(r"'*\s*[=+\-@#]")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that would be read as a formula or a comment.

    >>> escape_formula("=1+1"), escape_formula("a=b")
    ("'=1+1", 'a=b')
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`. Some spreadsheets drop the apostrophe themselves, which does no harm."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def normalise_column_name(heading: str) -> str:
    """Return a heading in lower case, with its words joined by underscores.

    >>> normalise_column_name(" Label-Source")
    'label_source'
    """
    return "_".join(heading.lower().replace("-", " ").split())
