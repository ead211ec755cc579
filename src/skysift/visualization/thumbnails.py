"""Thumbnails of candidates: stretches, colour maps, the scale bar and the beam."""

import base64
import io
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from PIL import ImageDraw

from skysift.measures.background import estimate_background_and_noise
from skysift.visualization.contours import choose_contour_levels, trace_contours, trace_outline
lazy from skysift.visualization.stamp_reader import Stamp

STRETCHES = ("asinh", "linear", "log", "faint")

#: Palette levels run from 0 to this. The next level is for blank pixels.
MAX_LEVEL = 254
_BLANK_COLOUR = (52, 56, 66)
#: Absent from the sky's colour map, so that the beam cannot be mistaken for a source.
BEAM_COLOUR = "#8fc7ea"
CONTOUR_COLOUR = "#ffa52e"
OUTLINE_COLOUR = "#5fe3a1"
_ANGLE_UNITS = ((3600.0, "°"), (60.0, "′"), (1.0, "″"))


def _build_palette(*anchors: str) -> NDArray[np.uint8]:
    colours = np.array([list(bytes.fromhex(anchor)) for anchor in anchors])
    anchor_levels = np.linspace(0, MAX_LEVEL, len(anchors))
    gradient = np.column_stack(
        [np.interp(np.arange(MAX_LEVEL + 1), anchor_levels, channel) for channel in colours.T]
    )
    return np.vstack([gradient, _BLANK_COLOUR]).round().astype(np.uint8)


# The colour maps are monotonic in lightness, for greyscale printing and colour-blind users.
SKY_COLOURS = _build_palette(
    "04040c", "1d1140", "521670", "8a2469", "c03d4f", "e8692b", "f9a31b", "f8dc60", "fffde8"
)
SCORE_COLOURS = _build_palette("04070c", "0d2b45", "125a78", "1b8f98", "4cc3a8", "aeeccb", "f5fff8")
OVERLAY_COLOURS = _build_palette("000000", "ffffff")


class Stretch(NamedTuple):
    """Maps values from ``low`` to ``high`` onto 0 to 1: linear for ``knee``, then logarithmic."""

    low: float
    high: float
    knee: float

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        above = np.clip(values, self.low, self.high) - self.low
        return np.arcsinh(above / self.knee) / math.asinh((self.high - self.low) / self.knee)

    def invert(self, levels: NDArray[Any]) -> NDArray[Any]:
        """Return the values that map onto ``levels``."""
        return self.low + self.knee * np.sinh(levels * math.asinh((self.high - self.low) / self.knee))


class ScaleBar(NamedTuple):
    """A round length, as a fraction of the thumbnail's width and as text."""

    fraction: float
    text: str


def choose_stretch(
    pixels: NDArray[Any], noise: float | None = None, name: str = "asinh", bits: NDArray[Any] | None = None
) -> Stretch:
    """Return a stretch that shows both the noise and the peak of the object at the centre."""
    background, noise = estimate_background_and_noise(pixels, noise)
    # The peak is taken at the centre, and where the score map is high near it. Neighbours may saturate.
    central = _crop_centre(pixels, 0.6)
    if bits is not None:
        bits = _crop_centre(bits, 0.6)
        central = central[bits >= 0.25 * _compute_nanmax(bits)]
    height = (
        max(
            _compute_nanmax(central) - background,
            _compute_nanmax(_crop_centre(pixels, 0.2)) - background,
            10 * noise,
            0,
        )
        or 1.0
    )
    low, knee = background - 1.2 * noise, max(6 * noise, height / 1000) if noise else height / 6
    if name == "faint":
        height = 6 * noise or height / 8
    knee = {"asinh": knee, "log": knee / 6}.get(name, 100 * height)
    return Stretch(low, background + height, knee)


def _crop_centre(values: NDArray[Any], fraction: float) -> NDArray[Any]:
    margins = [int(n * (1 - fraction) / 2) for n in values.shape]
    return values[tuple(slice(margin, n - margin) for margin, n in zip(margins, values.shape, strict=True))]


def _compute_nanmax(values: NDArray[Any]) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=-np.inf))


def choose_score_stretch(scores: NDArray[Any]) -> Stretch:
    """Return the stretch for a map of bits, which starts from its least value."""
    finite = scores[np.isfinite(scores)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    span = high - low or 1.0
    return Stretch(low, low + span, span / 4)


def apply_colormap(
    values: NDArray[Any], stretch: Stretch, colours: NDArray[np.uint8], origin: str
) -> Image.Image:
    """Return a paletted image of ``values``, with the first row at the bottom if ``origin`` is lower."""
    levels = np.fmin(stretch(values) * MAX_LEVEL + 0.5, MAX_LEVEL + 1).astype(
        np.uint8
    )  # fmin turns NaN to blank
    thumbnail = Image.fromarray(levels[::-1] if origin == "lower" else levels)
    thumbnail.putpalette(colours.tobytes())
    return thumbnail


def choose_stamp_stretch(stamp: Stamp, name: str = "asinh") -> Stretch:
    """Return the stretch called ``name`` for the candidate at the centre of ``stamp``."""
    return choose_stretch(stamp.pixels, stamp.noise, name, stamp.bits)


def render_image(stamp: Stamp, stretch: str = "asinh") -> Image.Image:
    """Return the pixels of ``stamp`` in colour, with no beam or scale bar."""
    return apply_colormap(stamp.pixels, choose_stamp_stretch(stamp, stretch), SKY_COLOURS, stamp.image.origin)


def compute_scale_bar(stamp: Stamp) -> ScaleBar:
    """Return the longest round length within a third of the thumbnail, on the sky if there is a WCS."""
    width = stamp.pixels.shape[1] * stamp.step
    unit = " px"
    if stamp.image.sky is not None:
        width *= stamp.image.sky.pixel_arcsec
        size, unit = next((pair for pair in _ANGLE_UNITS if width / 3 >= pair[0]), (1e-3, " mas"))
        width /= size
    decade = 10.0 ** math.floor(math.log10(width / 3))
    length = max(n * decade for n in (1, 2, 3, 5) if n == 1 or n * decade <= width / 3)
    return ScaleBar(length / width, f"{length:g}{unit}")


def compute_beam_ellipse(stamp: Stamp) -> tuple[float, float, float] | None:
    """Return the beam's axes as fractions of the width, and its angle clockwise from the right."""
    if stamp.beam is None:
        return None
    width = stamp.pixels.shape[1] * stamp.step
    major, minor, angle = stamp.beam
    return (
        float(major / width),
        float(minor / width),
        float(-angle if stamp.image.origin == "lower" else angle),
    )


def render_thumbnail(stamp: Stamp, *, size: int) -> Image.Image:
    """Return a thumbnail of a candidate, ``size`` pixels wide, with its outline, beam and scale bar."""
    return _annotate_image(render_image(stamp), stamp, [], size)


def render_overlay_thumbnail(stamp: Stamp, overlay_pixels: NDArray[Any], *, size: int) -> Image.Image:
    """Like `render_thumbnail`, but with the contours of ``stamp`` on an overlay's reprojected pixels."""
    image = apply_colormap(
        overlay_pixels, choose_stretch(overlay_pixels), OVERLAY_COLOURS, stamp.image.origin
    )
    return _annotate_image(image, stamp, trace_contours(stamp, choose_contour_levels(stamp)), size)


def _annotate_image(image: Image.Image, stamp: Stamp, contours: list[NDArray[Any]], size: int) -> Image.Image:
    thumbnail = image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC)
    for lines, colour, width in ((contours, CONTOUR_COLOUR, 3), (trace_outline(stamp), OUTLINE_COLOUR, 2)):
        if lines:
            # Pillow does not antialias lines, so they are drawn at twice the size.
            coverage = Image.new("L", (2 * size, 2 * size))
            draw = ImageDraw.Draw(coverage)
            for line in lines:
                draw.line((line * coverage.width).ravel().tolist(), fill=255, width=width)
            thumbnail.paste(colour, mask=coverage.reduce(2))
    _draw_beam_and_scale_bar(thumbnail, stamp)
    return thumbnail


def _draw_beam_and_scale_bar(thumbnail: Image.Image, stamp: Stamp) -> None:
    draw, size = ImageDraw.Draw(thumbnail), thumbnail.width
    near, far = 0.05 * size, 0.95 * size
    bar = compute_scale_bar(stamp)
    draw.line([(far - bar.fraction * size, far), (far, far)], fill="white", width=max(1, size // 160))
    # Pillow's built-in font has no primes.
    text = bar.text.replace("″", " arcsec").replace("′", " arcmin").replace("°", " deg")
    draw.text((far, far - size / 60), text, fill="white", anchor="rs", font_size=max(10, size // 26))
    if beam := compute_beam_ellipse(stamp):
        major, minor, angle = beam
        phases = np.linspace(0, 2 * np.pi, 48)
        vertices = (
            (major * np.cos(phases) + 1j * minor * np.sin(phases)) * np.exp(1j * np.radians(angle)) * size / 2
        )
        vertices += complex(near - vertices.real.min(), far - vertices.imag.max())
        draw.polygon([(point.real, point.imag) for point in vertices], fill=BEAM_COLOUR)


def to_data_url(thumbnail: Image.Image) -> str:
    """Return ``thumbnail`` as a PNG data URL."""
    buffer = io.BytesIO()
    buffer.name = "thumbnail.png"  # Given a name, Pillow loads one format; given a format, it loads five.
    # Small stamps are mostly noise, which is slow to compress and hardly shrinks.
    thumbnail.save(buffer, compress_level=int(thumbnail.width > 200))
    return "data:image/png;base64," + base64.b64encode(buffer.getbuffer()).decode()
