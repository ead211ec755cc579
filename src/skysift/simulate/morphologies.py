"""The shapes of radio sources, each a random sum of Gaussians about two units across."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.simulate.gaussians import (
    BeamPix,
    Gaussians,
    add_gaussians,
    compute_truncation_radius,
    make_gaussians,
    to_pixel_beam,
)

# The fraction of the length of a lobe or a tail at each of its Gaussians.
_PATH_FRACTION = np.linspace(0.0, 1.0, 40)


def render_source(
    kind: str, size_beams: float, beam_pix: BeamPix, rng: Generator, *, offset: tuple[float, float] = (0, 0)
) -> NDArray[np.float32]:
    """Return a square stamp, of odd side and peak 1, that holds one source as the beam sees it.

    The same state of ``rng`` gives the same source at any sampling.

    Parameters
    ----------
    kind
        ``"point"`` or one of `COMPLEX_KINDS`.
    size_beams
        The source's largest extent, in beams, before the beam blurs it.
    beam_pix
        The beam's FWHM in pixels, or ``(major, minor, angle_deg)`` with the angle from +x towards +y.
    rng
        Chooses the orientation and the details.
    offset
        The source's centre, as ``(x, y)`` pixels from the middle of the stamp.

    Examples
    --------
    >>> stamp = render_source("ring", 10, 3.0, np.random.default_rng(0))
    >>> float(stamp.max()), stamp.shape[0] % 2
    (1.0, 1)
    """
    if kind not in _GENERATORS:
        raise SkysiftError(f"unknown shape {kind!r}: choose from {', '.join(_GENERATORS)}")
    gaussians = _GENERATORS[kind](rng)
    rotation = np.exp(1j * rng.uniform(0, 2 * np.pi))
    if kind != "point":
        gaussians = _rotate_and_scale(gaussians, size_beams * to_pixel_beam(beam_pix).mean_fwhm_pix, rotation)
    distances = np.maximum(abs(gaussians["position"].real), abs(gaussians["position"].imag))
    half_width = int(np.max(distances + compute_truncation_radius(gaussians, beam_pix))) + 2
    gaussians["position"] += complex(*np.add(offset, half_width))
    stamp = np.zeros((2 * half_width + 1, 2 * half_width + 1))
    add_gaussians(stamp, gaussians, beam_pix)
    # A point's peak may fall between pixels, where it is still 1.
    return (stamp if kind == "point" else stamp / stamp.max()).astype(np.float32)


def add_stamp(pixels: NDArray[Any], stamp: NDArray[Any], x: int, y: int) -> None:
    """Add a stamp to an image, centred on pixel ``(x, y)``. Pixels beyond the edge are dropped."""
    top, left = y - stamp.shape[0] // 2, x - stamp.shape[1] // 2
    overlap = stamp[
        max(-top, 0) : max(pixels.shape[0] - top, 0), max(-left, 0) : max(pixels.shape[1] - left, 0)
    ]
    top, left = max(top, 0), max(left, 0)
    pixels[top : top + overlap.shape[0], left : left + overlap.shape[1]] += overlap


def _rotate_and_scale(gaussians: Gaussians, size_pix: float, rotation: complex) -> Gaussians:
    """Rotate a source, and scale it so that its two farthest edges span ``size_pix`` about the origin."""
    positions, sigma = gaussians["position"], gaussians["sigma"]
    spans = np.abs(positions[:, None] - positions) + sigma[:, None] + sigma
    first, second = np.unravel_index(spans.argmax(), spans.shape)
    scale = size_pix / spans.max()
    centre = (positions[first] + positions[second]) / 2
    return make_gaussians((positions - centre) * scale * rotation, sigma * scale, gaussians["flux"])


def _make_modulation(rng: Generator, phase: NDArray[np.float64], depth: float) -> NDArray[np.float64]:
    """A smooth random factor near 1, with a few maxima per period of ``phase``."""
    harmonics = np.arange(1, 6)[:, None]
    return np.exp(
        depth * rng.normal(size=5) @ (np.sin(harmonics * phase + rng.uniform(0, 7, (5, 1))) / harmonics**0.5)
    )


def _make_point(rng: Generator) -> Gaussians:
    return make_gaussians([0], 0, 1)


def _make_double(rng: Generator) -> Gaussians:
    """Fanaroff-Riley II: two hot spots, lobes that flow back from them, and often a faint core."""
    parts = [make_gaussians([0], 0, rng.choice([0, 0.02, 0.06]))]
    for side in (1, -1):
        tip = side * rng.uniform(0.8, 1.1) * np.exp(1j * rng.normal(0, 0.07))
        lobe = tip * (
            1 - rng.uniform(0.45, 0.75) * _PATH_FRACTION + 1j * rng.normal(0, 0.12) * _PATH_FRACTION**2
        )
        flux = (1.15 - _PATH_FRACTION) * _make_modulation(rng, 4 * _PATH_FRACTION, 0.2)
        strength = rng.uniform(0.6, 1)
        parts.append(
            make_gaussians(
                lobe, 0.05 + rng.uniform(0.06, 0.13) * _PATH_FRACTION**0.5, strength * flux / flux.sum()
            )
        )
        parts.append(make_gaussians([tip], 0.025, strength * rng.uniform(0.06, 0.2)))
    return np.concatenate(parts)


def _make_plume(rng: Generator, heading: NDArray[np.float64], length: float, flare: float) -> Gaussians:
    """A flow from the origin, along the given headings, that meanders, widens and fades."""
    meander = (
        rng.uniform(0.1, 0.6)
        * _PATH_FRACTION
        * np.sin(rng.uniform(5, 10) * _PATH_FRACTION + rng.uniform(0, 7))
    )
    path = np.cumsum(np.exp(1j * (heading + meander))) * length / len(_PATH_FRACTION)
    sigma = 0.015 + flare * _PATH_FRACTION
    flux = (sigma + 0.04) * np.exp(-1.1 * _PATH_FRACTION) * _make_modulation(rng, 5 * _PATH_FRACTION, 0.2)
    return make_gaussians(path, sigma, rng.uniform(0.7, 1) * flux / flux.sum())


def _make_jet(rng: Generator) -> Gaussians:
    """Fanaroff-Riley I: a core, and twin jets that open into plumes."""
    twist = rng.normal(0, 0.4) * _PATH_FRACTION
    jets = [_make_plume(rng, start + twist, rng.uniform(0.7, 1), 0.11) for start in (0, np.pi)]
    return np.concatenate([make_gaussians([0], 0, rng.uniform(0.02, 0.05)), *jets])


def _make_bent_tail(rng: Generator) -> Gaussians:
    """A wide- or narrow-angle tail: twin jets swept back by the gas that their galaxy moves through."""
    sweep = rng.uniform(0.9, 1.45) * (1 - np.exp(-_PATH_FRACTION / rng.uniform(0.15, 0.35)))
    tails = [_make_plume(rng, heading, rng.uniform(1.1, 1.5), 0.11) for heading in (sweep, np.pi - sweep)]
    return np.concatenate([make_gaussians([0], 0, rng.uniform(0.005, 0.025)), *tails])


def _make_ring(rng: Generator) -> Gaussians:
    """A shell or an odd radio circle: an uneven bright rim round a faint interior."""
    angle = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    rim = (np.cos(angle) + 1j * rng.uniform(0.8, 1) * np.sin(angle)) * _make_modulation(rng, angle, 0.015)
    flux = _make_modulation(rng, angle, 0.22)
    return np.concatenate(
        [make_gaussians(rim, rng.uniform(0.07, 0.13), flux / flux.sum()), make_gaussians([0], 0.55, 0.2)]
    )


def _make_diffuse(rng: Generator) -> Gaussians:
    """A halo, relic or remnant: a lumpy patch with no compact part."""
    count = 40
    disc = np.sqrt(rng.uniform(0, 1, count)) * np.exp(1j * rng.uniform(0, 2 * np.pi, count))
    positions = disc.real + 1j * (rng.uniform(0.35, 0.9) * disc.imag + rng.normal(0, 0.25) * disc.real**2)
    sigma = rng.uniform(0.1, 0.28, count)
    return make_gaussians(positions, sigma, sigma**2 * rng.lognormal(0, 0.4, count))


_GENERATORS: dict[str, Callable[[Generator], Gaussians]] = {
    "point": _make_point,
    "double": _make_double,
    "jet": _make_jet,
    "bent": _make_bent_tail,
    "ring": _make_ring,
    "diffuse": _make_diffuse,
}
#: Every shape but the point.
COMPLEX_KINDS = tuple(kind for kind in _GENERATORS if kind != "point")
