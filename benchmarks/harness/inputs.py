"""Simulated inputs, made on first use and kept in a directory."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from skysift.simulate.sky import SimulatedSky, simulate_sky

CUTOUT_SIDE = 64
# No default was tuned on this seed.
_SEED = 4177
# Pixels per source: a few times as crowded as FIRST, and a third as crowded as a deep survey.
_PIXELS_PER_POINT, _PIXELS_PER_COMPLEX = 5_000, 60_000


def simulate_benchmark_sky(side: int) -> SimulatedSky:
    """Return a square sky with the density of sources that all the benchmarks use."""
    counts = {"n_points": side**2 // _PIXELS_PER_POINT, "n_complex": side**2 // _PIXELS_PER_COMPLEX}
    return simulate_sky((side, side), seed=_SEED, noise_contrast=2, **counts)


@dataclass(frozen=True)
class Inputs:
    """A directory of inputs."""

    directory: Path

    def get_or_create(self, name: str, write: Callable[[Path], object]) -> Path:
        """Return the file or directory ``name``, first calling ``write`` with a path if it is missing."""
        path = self.directory / name
        if not path.exists():
            # An interrupted run must not leave something that looks finished.
            partial = self.directory / f"partial-{name}"
            write(partial)
            partial.rename(path)
        return path

    def get_mosaic(self, side: int) -> Path:
        """Return a plain FITS mosaic."""
        return self.get_or_create(
            f"mosaic-{side}.fits",
            lambda path: simulate_benchmark_sky(side).hdu().writeto(path, overwrite=True),
        )

    def get_tiled_mosaic(self, mosaic: Path, copies: int, *, compressed: bool = False) -> Path:
        """Return a mosaic repeated ``copies`` times along each side, plain or tile-compressed."""

        def write(path: Path) -> None:
            pixels, header = fits.getdata(mosaic, header=True)
            pixels = np.tile(np.squeeze(pixels).astype(np.float32), (copies, copies))
            header["CRPIX1"], header["CRPIX2"] = (np.array(pixels.shape[::-1]) + 1) / 2
            hdu = fits.CompImageHDU(pixels, header) if compressed else fits.PrimaryHDU(pixels, header)
            hdu.writeto(path, overwrite=True)

        return self.get_or_create(
            f"{mosaic.name.partition('.')[0]}-x{copies}.fits{'.fz' if compressed else ''}", write
        )

    def get_catalogue(self, side: int, rows: int) -> Path:
        """Return a catalogue of `get_mosaic`: its sources, then random positions, none near the edge."""

        def write(path: Path) -> None:
            simulated = simulate_benchmark_sky(side)
            # On a whole pixel, round-off would decide where a frame of even width starts.
            x, y = _get_positions(simulated, rows) + 0.25
            ra, dec = WCS(simulated.header, fix=False).pixel_to_world_values(x, y)
            names = [f"source-{row}" for row in range(rows)]
            Table({"name": names, "ra": ra, "dec": dec}).write(path, overwrite=True)

        return self.get_or_create(f"catalogue-{side}-{rows}.fits", write)

    def get_stack(self, count: int) -> np.ndarray:
        """Return ``count`` cutouts as one array, each centred on a source."""
        simulated = simulate_benchmark_sky(1800 if count > 200 else 600)
        x, y = _get_positions(simulated, None).astype(int) - CUTOUT_SIDE // 2
        frames = np.lib.stride_tricks.sliding_window_view(simulated.pixels, (CUTOUT_SIDE, CUTOUT_SIDE))
        return frames[np.resize(y, count), np.resize(x, count)]

    def get_cutouts(self, count: int) -> Path:
        """Return a directory of FITS cutouts, each with a WCS and a beam. Past 5,000 their pixels repeat."""

        def write(directory: Path) -> None:
            directory.mkdir(exist_ok=True)
            stack = self.get_stack(min(count, 5000)).astype(">f4")
            header = fits.PrimaryHDU(stack[0], simulate_benchmark_sky(CUTOUT_SIDE).header).header
            padding = bytes(-stack[0].nbytes % 2880)
            # Astropy would take minutes to write 100,000 files.
            for number in range(count):
                header["CRVAL1"], header["CRVAL2"] = 100 + number % 400 / 4, -30 + number // 400 / 4
                content = header.tostring().encode() + stack[number % len(stack)].tobytes() + padding
                (directory / f"cutout-{number:06}.fits").write_bytes(content)

        return self.get_or_create(f"cutouts-{count}", write)


def _get_positions(simulated: SimulatedSky, count: int | None) -> np.ndarray:
    """Return the integer x and y of the sources away from the edge, padded at random to ``count``."""
    low, high = CUTOUT_SIDE, len(simulated.pixels) - CUTOUT_SIDE
    positions = np.rint(np.column_stack([simulated.truth["x"].value, simulated.truth["y"].value]))
    positions = positions[((positions > low) & (positions < high)).all(axis=1)]
    extra = np.random.default_rng(_SEED).integers(low, high, (count or 0, 2))
    return np.vstack([positions, extra])[:count].T
