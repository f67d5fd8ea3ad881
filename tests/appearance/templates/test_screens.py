import numpy as np
import pytest
from pictures import encoded, textured
from PIL import Image, ImageDraw, ImageFont

from whatwhere.appearance.templates import elastic
from whatwhere.appearance.templates.matching import match_template

BLUE, GREY, RED, GREEN = (26, 115, 232), (110, 110, 110), (220, 50, 50), (30, 140, 60)


def glyph(colour, side=28, hard=False):
    alpha = Image.new("L", (200, 200))
    ImageDraw.Draw(alpha).line([(30, 110), (80, 165), (170, 35), (60, 40)], 255, 30)
    alpha = alpha.resize((side, side), Image.Resampling.BOX)
    icon = Image.new("RGBA", alpha.size, colour)
    icon.putalpha(alpha.point(lambda value: 255 * (value > 127)) if hard else alpha)
    return icon


def toolbar(icons, grounds=None):
    screen = Image.new("RGB", (60 * len(icons), 60), (250, 250, 250))
    for at, icon in enumerate(icons):
        if grounds:
            screen.paste(grounds[at], (60 * at, 0, 60 * at + 60, 60))
        screen.paste(icon, (60 * at + 10, 10), icon)
    return screen


def slots(found):
    return sorted(int(each.box[0] // 60) for each in found)


def dialog(zoom, labels):
    screen = Image.new("RGB", (round(120 * len(labels) * zoom), round(60 * zoom)), (245, 245, 245))
    pen = ImageDraw.Draw(screen)
    for at, label in enumerate(labels):
        box = np.rint(np.array([120 * at + 10, 15, 120 * at + 110, 43]) * zoom).tolist()
        pen.rounded_rectangle(box, 3 * zoom, "white", (170, 170, 170), round(zoom))
        pen.text(
            (round((120 * at + 20) * zoom), round(21 * zoom)),
            label,
            "black",
            ImageFont.load_default(14 * zoom),
        )
    return screen


@pytest.mark.parametrize("method", ["ncc", "ssd"])
@pytest.mark.parametrize("wanted", range(4))
def test_an_icon_matches_only_its_own_colour(wanted, method):
    screen = toolbar([glyph(colour) for colour in (BLUE, GREY, RED, GREEN)])
    template = screen.crop((60 * wanted + 6, 6, 60 * wanted + 42, 42))
    assert slots(match_template(screen, template, method)) == [wanted]
    assert slots(match_template(encoded(np.asarray(screen), "JPEG"), template, method)) == [wanted]


def test_colour_counts_only_where_both_have_it():
    screen = toolbar([glyph(BLUE), glyph(RED)])
    template = screen.crop((6, 6, 42, 42))
    assert slots(match_template(screen, template, colour=False)) == [0, 1]
    assert slots(match_template(screen.convert("L"), template)) == [0, 1]
    assert slots(match_template(screen, template.convert("L"))) == [0, 1]
    assert not match_template(toolbar([glyph(GREY)]), template)


def test_a_black_and_white_photo_in_rgb_has_no_colour():
    photo = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    photo = Image.fromarray(photo).resize((120, 120))
    (found,) = match_template(photo.convert("L").convert("RGB"), photo.crop((30, 40, 70, 80)))
    assert found.score > 0.99


def test_another_white_balance_still_matches():
    photo = textured(2, 120, 120)
    (found,) = match_template((photo * [1, 0.88, 0.76]).astype(np.uint8), photo[30:70, 50:90])
    assert found.box[:2] == pytest.approx((49.5, 29.5), abs=0.2)


def test_colours_of_equal_brightness_are_told_apart():
    screen = toolbar([glyph((200, 60, 60))] * 2, [(20, 152, 60), (200, 60, 60)])
    assert np.ptp(screen.convert("L")) <= 1
    assert slots(match_template(screen, screen.crop((6, 6, 42, 42)))) == [0]


@pytest.mark.parametrize("method", ["ncc", "ssd"])
@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), BLUE])
def test_a_glyph_is_found_on_any_ground(colour, hard, method):
    icon = glyph(colour, hard=hard)
    square = Image.new("RGBA", icon.size, colour)
    grounds = [(220, 70, 70), (60, 60, 60), (200, 60, 60), (240, 220, 80), GREY, GREY]
    found = match_template(toolbar([icon] * 4 + [square, glyph(RED, hard=hard)], grounds), icon, method)
    assert slots(found) == [0, 1, 2, 3]
    assert min(each.box for each in found) == pytest.approx((9.5, 9.5, 37.5, 37.5), abs=0.3)


def test_without_colour_a_glyph_may_be_of_any_tint():
    screen = toolbar([glyph((255, 255, 255)), glyph(RED)], [(30, 30, 30), (250, 250, 250)])
    assert slots(match_template(screen, glyph((0, 0, 0)), colour=False)) == [0, 1]


@pytest.mark.parametrize(
    ("cut_at", "shown_at"), [(1, 1.25), (1, 1.5), (1, 2), (2, 1), (1.5, 1), (1.25, 1.75)]
)
def test_a_control_is_found_at_another_display_scale(cut_at, shown_at):
    box = np.array([6, 11, 115, 48])
    template = dialog(cut_at, ["Download"]).crop(np.rint(box * cut_at).tolist())
    (found,) = match_template(dialog(shown_at, ["Apply", "Download", "Quit now"]), template)
    assert found.box == pytest.approx((box + np.array([120, 0, 120, 0])) * shown_at, abs=4 * shown_at)
    assert not match_template(dialog(shown_at, ["Apply", "Quit now"]), template)


def test_given_scales_are_the_only_ones():
    assert not match_template(
        dialog(2, ["Download"]), dialog(1, ["Download"]).crop((6, 11, 115, 48)), scales=1
    )


def test_the_warping_path_is_the_cheapest():
    costs = np.random.default_rng(0).random((5, 6))
    paths = np.indices((6,) * 5).reshape(5, -1).T
    paths = paths[np.isin(np.diff(paths), (0, 1, 2)).all(axis=1)]
    totals = costs[np.arange(5), paths].sum(axis=1) + 0.2 * (np.diff(paths) != 1).sum(axis=1)
    path = np.empty(5, np.int64)
    elastic._best_path(costs, 0.2, path)
    assert path.tolist() == paths[totals.argmin()].tolist()
