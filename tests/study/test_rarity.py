import numpy as np

import skysift
from skysift.simulate.morphologies import add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise


def test_the_study_reports_novelty_for_sources_labelled_interesting(tmp_path):
    rng, kinds = np.random.default_rng(0), ["ring"] * 5 + ["double"] * 30 + ["point"] * 6
    cutouts = np.array([make_correlated_noise((64, 64), 3.0, rng) for _ in kinds])
    for pixels, kind in zip(cutouts, kinds, strict=True):
        add_stamp(
            pixels, (10 if kind == "ring" else 80) * render_source(kind, rng.uniform(8, 14), 3.0, rng), 32, 32
        )
    labels = [{"ring": "Interesting", "double": "complex", "point": "simple"}[kind] for kind in kinds]
    study = skysift.run_study(cutouts, labels, beam="3px", max_window=3, workers=1)
    rarity = study.results["rarity"]
    assert (rarity["rare"], rarity["ordinary"]) == (5, 36)
    assert rarity["scores"]["novelty"]["auc"] > 0.95 > rarity["scores"]["complexity"]["auc"]
    assert "5 sources labelled interesting" in study.write(tmp_path / "study").read_text(encoding="utf-8")
