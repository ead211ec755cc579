"""The named bits of the ``flags`` column. Their values are part of the stored format."""

from enum import IntFlag


class Flag(IntFlag):
    """Quality flags of a row."""

    #: The object, or a catalogue row's cutout, crosses the edge of its image.
    EDGE = 1
    #: There are blank pixels in or beside it.
    BLANKED = 2
    #: A catalogue row that no image covers.
    OUTSIDE = 4
    #: Probably an imaging artefact. Never selected.
    ARTEFACT = 8
    #: A file that could not be read or measured, or a position where nothing can be measured.
    UNUSABLE = 16
    #: A catalogue row without a valid position.
    NO_POSITION = 32
    #: A catalogue row or cutout outside ``region``, or inside ``exclude``. It is not scored.
    EXCLUDED = 64


#: The bits that mean that an object may be measured only in part.
TRUNCATED = Flag.EDGE.value | Flag.BLANKED.value


def flag_names(bits: int) -> list[str]:
    """Return the names of the flags set in one value of the ``flags`` column.

    >>> flag_names(9)
    ['edge', 'artefact']
    """
    return [str(flag.name).lower().replace("_", " ") for flag in Flag if int(bits) & flag.value]
