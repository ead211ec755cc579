import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skysift.search import tiling
from skysift.search.coverage import CELL_PIX, Coverage, compute_tile_coverage

SHAPES = st.tuples(st.integers(1, 700), st.integers(1, 700))


@given(SHAPES, st.integers(64, 400), st.integers(0, 2**32))
def test_cores_cover_each_pixel_once_and_partition_the_targets(shape, tile_pix, seed):
    cores = tiling.plan_cores(shape, 30, 2, tile_pix)
    core_indices, count = np.zeros(shape, int), np.zeros(shape, int)
    for index, core in enumerate(cores):
        core_indices[core] = index
        count[core] += 1
    assert (count == 1).all()
    targets = np.random.default_rng(seed).integers(-1, 2 * np.array(shape[::-1]) - 1, (50, 2)) / 2
    partitions = tiling.partition_targets(targets, cores)
    assert sorted(np.concatenate(partitions)) == list(range(50))
    for index, target_indices in enumerate(partitions):
        x, y = np.floor(targets[target_indices] + 0.5).astype(int).T
        assert (core_indices[y, x] == index).all()


def test_tiles_are_bounded_and_keep_workers_busy():
    assert len(tiling.plan_cores((3600, 3600), 33, workers=2)) % 2 == 0
    assert len(tiling.plan_cores((3600, 3600), 120, workers=16)) >= 16
    assert len(tiling.plan_cores((300, 300), 120, workers=16)) == 1
    sides = [side.stop - side.start for core in tiling.plan_cores((18_000, 18_000), 120, 2) for side in core]
    assert 1000 < min(sides) <= max(sides) <= tiling.TILE_PIX + tiling.BLOCK_PIX


def compute_coverage(pixels, tile_pix):
    cores = tiling.plan_cores(pixels.shape, 0, 1, tile_pix)
    return Coverage(
        pixels.shape, [(core, compute_tile_coverage(pixels[core], with_noise=True)) for core in cores]
    )


@given(st.integers(0, 2**32))
def test_blanks_are_located_to_within_a_cell(seed):
    rng = np.random.default_rng(seed)
    pixels = np.ones((203, 311), "f4")
    pixels[(row := rng.integers(203)), (column := rng.integers(311))] = np.nan
    x, y = rng.integers(0, (311, 203), (200, 2)).T.astype(float)
    distance = np.maximum(abs(x - column), abs(y - row))
    blanked = compute_coverage(pixels, 64).has_blanks_near(x, y, 32)
    assert blanked[distance < 32].all()
    assert not blanked[distance > 32 + CELL_PIX].any()


def test_local_noise_follows_the_image():
    pixels = np.random.default_rng(1).normal(5, 1, (256, 768)).astype("f4")
    pixels[:, 256:512] *= 3
    pixels[:, 512:] = np.nan
    noise = compute_coverage(pixels, 128).get_local_noise(np.array([100.0, 380.0, 700.0]), np.full(3, 128.0))
    np.testing.assert_allclose(noise, [1, 3, np.inf], rtol=0.1)
