from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pictures import textured
from PIL import Image
from sklearn.metrics import roc_auc_score

import whatwhere as ww
from whatwhere.categories.segmentation.pixel_features import CUES
from whatwhere.datasets.masks import pair_masks, read_mask
from whatwhere.image import load


def scene(seed, decoy=False):
    """A smooth orange square on blue. The decoy has the same colours, in grains instead of a ramp."""
    random = np.random.default_rng(seed)
    picture = random.normal((60, 90, 170), 12, (96, 128, 3))
    ramp = np.linspace(-40, 40, 36 * 36)
    x, y = random.integers(8, 24, 2)
    picture[y : y + 36, x : x + 36] = ramp.reshape(36, 36, 1) + np.array([200, 130, 90])
    if decoy:
        picture[y : y + 36, 80:116] = random.permutation(ramp).reshape(36, 36, 1) + np.array([200, 130, 90])
    mask = np.zeros((96, 128), bool)
    mask[y : y + 36, x : x + 36] = True
    return picture.clip(0, 255).astype(np.uint8), mask


@cache
def trained(decoy=False, cues=None):
    return ww.PixelClassifier.train(*zip(*(scene(seed, decoy) for seed in range(5)), strict=True), cues=cues)


def test_colour_alone_is_chosen_where_it_suffices():
    picture, truth = scene(9)
    assert trained().cues == ("colour",) and trained().validation > 0.99
    assert (trained().mask(picture) == truth).mean() > 0.995


def test_validation_adds_a_cue_where_colour_fails():
    picture, truth = scene(9, decoy=True)
    assert (trained(True, ("colour",)).mask(picture) == truth).mean() < 0.92
    assert (trained(True).mask(picture) == truth).mean() > 0.97


@pytest.mark.parametrize(("width", "blurred_columns"), [(8000, 0), (20_001, 4)])
def test_a_huge_picture_is_answered_at_its_own_size(width, blurred_columns):
    truth = np.tile(np.arange(width) > 7002, (5, 1))
    found = trained().mask(np.where(truth[..., None], np.uint8([200, 130, 90]), np.uint8([60, 90, 170])))
    assert found.shape == truth.shape and (found != truth).any(axis=0).sum() <= blurred_columns


def test_chromaticity_survives_dimmer_light():
    picture, truth = scene(9)
    found = [trained(cues=(cue,)).mask(picture // 3 * 2)[truth].mean() for cue in ("colour", "chromaticity")]
    assert found[0] < 0.3 and found[1] > 0.7


def test_one_photo_gives_bayes_rule():
    picture = np.zeros((10, 100, 3), np.uint8)
    picture[:, :40] = 200, 40, 40
    model = ww.PixelClassifier.train([picture], [np.tile(np.arange(100) < 30, (10, 1))])
    assert model.validation is None
    np.testing.assert_allclose(model.probability(picture)[0, [0, 99]], [0.75, 0], atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (37, 23), (3, 5000), (600, 500)])
def test_the_kernel_matches_numpy(shape):
    random = np.random.default_rng(0)
    picture = random.integers(0, 256, (*shape, 4), np.uint8)[..., :3]
    ratios = random.uniform(-9, 9, (2, 32**3)).astype(np.float32)
    model = ww.PixelClassifier(ratios, {"colour": (2.0,), "chromaticity": (0.5,)}, -1.0, None)
    log_odds = (2 * ratios[0] + 0.5 * ratios[1] - 1).reshape(32, 32, 32)[*(picture // 8).transpose(2, 0, 1)]
    np.testing.assert_allclose(model.probability(picture), 1 / (1 + np.exp(-log_odds)), rtol=3e-4)
    assert (model.mask(picture, 0.8) == (log_odds > np.log(4))).mean() > 0.9999


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (32, 32, 3)])
def test_every_cue_takes_odd_pictures(shape):
    found = trained(True, tuple(CUES)).probability(np.full(shape, 7, np.uint8))
    assert found.shape == shape[:2] and ((found >= 0) & (found <= 1)).all()


def test_the_answer_is_the_same_at_any_size_and_on_any_threads():
    model, (picture, _) = trained(True), scene(9, decoy=True)
    large, answers = picture.repeat(6, axis=0).repeat(6, axis=1), []
    for threads in (1, 3):
        ww.set_threads(threads)
        answers.append(model.probability(large))
    ww.set_threads(None)
    np.testing.assert_array_equal(*answers)
    assert ((answers[0][3::6, 3::6] > 0.5) == model.mask(picture)).mean() > 0.98


def test_transparent_pixels_are_never_of_the_class():
    white = np.full((20, 20, 4), 255, np.uint8)
    white[:10, :, :3] = 0
    model = ww.PixelClassifier.train([white], [white[..., 0]])
    white[:, :5, 3] = 0
    np.testing.assert_array_equal(model.mask(white), (white[..., 0] > 0) & (white[..., 3] > 0))


def test_a_saved_model_answers_alike_and_a_damaged_one_is_refused(tmp_path):
    model, picture = trained(True), textured(1, 60, 40)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        ww.load(tmp_path / "model").probability(picture), model.probability(picture)
    )
    with pytest.raises(ValueError, match="shape"):
        replace(model, ratios=model.ratios[:, :9])


def palette(mask, colours):
    image = Image.fromarray(mask.astype(np.uint8))
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("bits.png", Image.fromarray),
        ("ones.png", lambda mask: Image.fromarray(mask.astype(np.uint8))),
        ("deep.png", lambda mask: Image.fromarray(mask.astype(np.uint16))),
        ("lossy.jpg", lambda mask: Image.fromarray(mask * np.uint8(255))),
        ("voc.png", lambda mask: palette(mask, [0, 0, 0, 0, 0, 128])),
        ("shuffled.png", lambda mask: palette(~mask, [255, 255, 255, 0, 0, 0])),
        ("no black.png", lambda mask: palette(mask, [68, 1, 84, 253, 231, 37])),
        ("alpha.png", lambda mask: Image.fromarray(np.dstack([mask & False, mask]) * np.uint8(255))),
    ],
)
def test_masks_of_every_kind_mean_the_same(tmp_path, name, written):
    mask = np.hypot(*(np.indices((40, 50)) - 19)) < 13
    written(mask).save(tmp_path / name)
    np.testing.assert_array_equal(read_mask(tmp_path / name, load(np.zeros((40, 50)))), mask)


def test_masks_are_matched_by_name_and_faults_are_named(tmp_path):
    picture, mask = scene(0)
    files = {f"images/{name}": picture for name in ("a.jpg", "in/b.png", "c.png", "d.png")}
    for name, pixels in (
        files | {"masks/a.png": mask, "masks/in/b_mask.png": mask, "masks/d.png": mask[1:]}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    with pytest.warns(ww.WhatwhereWarning) as caught:
        model = ww.PixelClassifier.train(tmp_path)
    missing, unfit = (str(each.message) for each in caught)
    assert "c.png" in missing and "d.png: the mask is 128 x 95, but its picture is 128 x 96" in unfit
    assert (model.mask(picture) == mask).mean() > 0.99
    Image.fromarray(mask).save(tmp_path / "masks/a.bmp")
    with pytest.raises(ww.WhatwhereError, match="masks of one picture"):
        pair_masks(tmp_path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda train, picture, mask: train([picture], [mask & False]), "mark no pixel"),
        (lambda train, picture, mask: train([picture], [mask | True]), "mark every pixel"),
        (lambda train, picture, mask: train([], []), "no picture"),
        (lambda train, picture, mask: train([picture], []), "1 images but 0 masks"),
        (lambda train, picture, mask: train(picture, mask), "a list of each"),
        (lambda train, picture, mask: train("absent"), "images/ and masks/"),
        (lambda train, picture, mask: train([picture], [mask], cues=["smell"]), "cues must be"),
        (lambda train, picture, mask: train([picture], [mask], cues="texture"), "takes 3 photos"),
        (lambda train, picture, mask: trained().mask(picture, 1), "threshold"),
    ],
)
def test_mistakes_get_a_clear_message(call, message):
    with pytest.raises(ww.WhatwhereError, match=message):
        call(ww.PixelClassifier.train, *scene(0))


def test_skin_in_unseen_photos(data):
    pairs = [(photo, masks[""]) for photo, masks in pair_masks(data / "pratheepan_skin").items()]
    model = ww.PixelClassifier.train(*zip(*pairs[::2], strict=True))
    truth = np.concatenate([load(mask).pixels.ravel()[::97] > 0 for _, mask in pairs[1::2]])
    scores = np.concatenate([model.probability(photo).ravel()[::97] for photo, _ in pairs[1::2]])
    assert roc_auc_score(truth, scores) > 0.93
