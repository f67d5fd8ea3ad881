import numpy as np
import pytest
from pictures import encoded
from PIL import Image, ImageFont

from whatwhere.errors import ArgumentError
from whatwhere.image.draw import overlay, text
from whatwhere.image.draw.primitives import stroke
from whatwhere.image.drawing import PALETTE, contact_sheet, draw_detections, draw_matches
from whatwhere.results import Detection, Track

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)


def plain(colour, width=400, height=300):
    return np.full((height, width, 3), colour, np.uint8)


def found(label, corners):
    return Detection(label, 0.9, np.array(corners, float), np.eye(3))


@pytest.mark.parametrize("end", [(80, 50), (50, 10), (20, 22), (61.5, 83.2), (50, 50)])
def test_a_stroke_has_the_area_and_centre_of_its_shape(end):
    canvas = plain(0, 100, 100)
    stroke(canvas, [(50, 50), end], (255, 255, 255), 6)
    ink = canvas[..., 0] / 255
    assert ink.sum() == pytest.approx(6 * np.hypot(end[0] - 50, end[1] - 50) + 9 * np.pi, rel=0.02)
    centre = [np.average(axis, weights=ink) for axis in np.indices(ink.shape)[::-1]]
    np.testing.assert_allclose(centre, np.add(end, 50) / 2, atol=0.1)


def test_outlines_are_coloured_by_label_on_an_unchanged_picture():
    red = plain((255, 0, 0))
    detections = [found(label, SQUARE * 80 + (x, 100)) for label, x in [("a", 20), ("b", 150), ("a", 280)]]
    drawing = draw_detections(red, detections)
    assert [drawing.getpixel((x, 140)) for x in (20, 150, 280)] == [PALETTE[0], PALETTE[1], PALETTE[0]]
    assert drawing.getpixel((60, 140)) == (255, 0, 0)
    assert (red == (255, 0, 0)).all()


def test_a_large_turned_picture_is_drawn_upright_and_reduced():
    exif = Image.Exif()
    exif[274] = 6
    file = encoded(plain(0, 1600, 1200), "JPEG", exif=exif)
    drawing = draw_detections(file, [found("a", SQUARE * 800 + 201.5)], max_side=450)
    assert drawing.size == (300, 400)
    assert drawing.getpixel((50, 150)) == drawing.getpixel((250, 150)) == PALETTE[0]


@pytest.mark.parametrize("label", ["a", "Grüße שלום 书", "two\nlines\udcff", "long " * 60, ""])
def test_the_tag_stays_inside_when_the_outline_does_not(label):
    drawing = np.asarray(draw_detections(plain(0), [found(label, SQUARE * 2e9 - 1e9)]))
    assert (drawing == PALETTE[0]).all(axis=2).sum() > 200


def test_letters_that_no_font_has_are_escaped_and_the_rest_kept(monkeypatch):
    monkeypatch.setattr(text, "_system_files", list)
    assert text.legible("Größe Ωж שלום 书")[0] == r"Größe Ωж שלום \u4e66"


def test_hebrew_runs_from_right_to_left_without_a_layout_engine(monkeypatch):
    monkeypatch.setattr(text._font(text.legible("א")[1], 20), "layout_engine", ImageFont.Layout.BASIC)
    assert text.fit_text("אב גד  0.90", 20, 999)[0] == "דג בא  0.90"


def test_tags_avoid_each_other():
    detections = [found(label, SQUARE * 150 + 70) for label in "ab"]
    drawing = np.asarray(draw_detections(plain(0), detections))
    assert all((drawing == colour).all(axis=2).sum() > 200 for colour in PALETTE[:2])


@pytest.mark.parametrize("size", [(1, 1), (64, 1), (3, 5000)])
def test_tiny_pictures_and_senseless_outlines(size):
    picture = plain(0, *size)
    finite = [found("a", SQUARE), found("c", SQUARE * 0)]
    drawing = draw_detections(picture, [*finite, found("b", SQUARE * np.nan)], max_side=5000)
    assert (drawing.mode, drawing.size) == ("RGB", size)
    assert np.any(drawing), "the finite outlines are drawn"
    np.testing.assert_array_equal(drawing, draw_detections(picture, finite, max_side=5000))
    outlined, bare = (draw_matches(picture, picture, [], [], outline) for outline in (SQUARE, None))
    assert outlined.size == bare.size and outlined.width >= 2 * size[0]
    assert outlined.tobytes() != bare.tobytes()


def test_matches_join_their_points():
    drawing = draw_matches(plain((255, 0, 0)), plain((0, 0, 255)), [[100, 50]], [[200, 250]], SQUARE * 90)
    left_b = drawing.width - 400
    assert drawing.getpixel((100, 50)) == drawing.getpixel((left_b + 200, 250)) == PALETTE[0]
    assert drawing.getpixel((left_b + 90, 45)) == PALETTE[1]
    assert drawing.getpixel((10, 290)) == (255, 0, 0)
    with pytest.raises(ArgumentError, match="as many"):
        draw_matches(plain(0), plain(0), [[1, 2]], [])


def test_a_contact_sheet_reads_in_rows():
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    sheet = contact_sheet([plain(colour) for colour in colours], ["a", "书", "c" * 20], side=100)
    quarters = [(1, 1), (3, 1), (1, 3)]
    assert [sheet.getpixel((x * sheet.width // 4, y * sheet.height // 4)) for x, y in quarters] == colours
    assert min(contact_sheet([], []).size) > 0


def shelf(kind=Detection, **extras):
    corners = [SQUARE * (70, 90) + (10 + 76 * x, 5 + 97 * y) for x in range(5) for y in range(3)]
    names = [f"a long name of product {at % 4}" for at in range(len(corners))]
    return [kind(*pair, np.eye(3), **extras) for pair in zip(names, [0.9] * 15, corners, strict=True)]


def test_a_crowd_gets_a_legend_and_its_objects_stay_visible():
    drawing = np.asarray(draw_detections(encoded(plain(0)), shelf()))
    assert drawing.shape[1] == 400 and drawing.shape[0] > 300
    assert all((drawing[300:] == colour).all(axis=2).sum() > 50 for colour in PALETTE[:4])
    for x0, y0, x1, y1 in np.array([each.box for each in shelf()], int):
        assert drawing[y0 + 3 : y1 - 3, x0 + 3 : x1 - 3].any(axis=2).mean() < 0.08


def test_frames_and_sparse_photos_keep_their_size():
    file = encoded(plain(0))
    assert draw_detections(plain(0), shelf()).size == (400, 300)
    assert draw_detections(file, shelf(Track, id=1)).size == (400, 300)
    assert draw_detections(file, shelf(), legend=False).size == (400, 300)
    assert draw_detections(file, shelf()[7:8]).size == (400, 300)
    assert draw_detections(plain(0), shelf(), legend=True).height > 300


@pytest.mark.parametrize(("exact", "inked"), [(True, 1), (False, 2 / 3)])
def test_the_outline_is_drawn_and_that_of_a_look_alike_is_dashed(monkeypatch, exact, inked):
    tags = []
    monkeypatch.setattr(overlay, "fit_text", lambda tag, *room: tags.append(tag) or text.fit_text(tag, *room))
    corners = SQUARE * 200 + 50
    detection = Detection("tea", 0.9, corners, np.eye(3), exact=exact, outline=corners[[0, 2, 3]])
    green = np.asarray(draw_detections(plain(0), [detection]))[..., 1] / PALETTE[0][1]
    assert green[60:240, 50].mean() == pytest.approx(inked, abs=0.04)
    assert not green[60:200, 250].any()
    assert tags == ["tea  0.90" if exact else "look-alike of tea  0.90"]


@pytest.mark.parametrize("caption", ["agrees in a small part only " * 3, "x" * 70, "ж-жж " * 12, "short", ""])
def test_wrapped_text_fits_and_loses_nothing(caption):
    lines, font = text.wrap_text(caption, 12, 120, 9)
    assert max(map(font.getlength, lines)) <= 120
    assert "".join(lines).replace(" ", "") == caption.replace(" ", "")


def test_a_long_caption_makes_its_row_taller_up_to_a_limit():
    short, long, longer, endless = (
        contact_sheet([plain(0)], ["word " * n]).height for n in (1, 12, 99, 9999)
    )
    assert short < long < longer == endless
