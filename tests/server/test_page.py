"""The page in a real browser."""

import io
import shutil

import numpy as np
import pytest
from catalogs import cover
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from services import CORNERS, PHOTO_SIZE, photo, served

import whatwhere as ww

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TOKEN = "secret"
SEND_FILE = """(target, [type, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "sent.png"));
  const options = { bubbles: true, dataTransfer: data, clipboardData: data };
  target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""
CORNERS_ON_SCREEN = """polygon => [...polygon.points]
  .map((point) => point.matrixTransform(polygon.getScreenCTM())).map(({ x, y }) => [x, y])"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its camera shows the photo of cover 1."""
    (clip := tmp_path_factory.mktemp("camera") / "clip.mjpeg").write_bytes(photo(1))
    camera = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    camera.append(f"--use-file-for-fake-video-capture={clip}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=camera)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "shop.ww"
    with served(path, WHATWHERE_TOKEN=TOKEN) as process:
        yield process.url, ww.Catalog(path)


@pytest.fixture
def catalog(service):
    _, catalog = service
    for label in catalog.labels:
        catalog.remove(label)
    return catalog


@pytest.fixture
def page(browser, service, catalog):
    """It knows the token, and must neither throw, nor break its policy, nor ask another host."""
    url, _ = service
    with browser.new_context(base_url=url) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: url in sent.url or sent.url[:4] == "data" or faults.append(sent.url))
        page.goto("/health")
        page.evaluate("token => sessionStorage.setItem('token', token)", TOKEN)
        yield page
    assert faults == []


def choose(page, button, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).press("Enter")
    chooser.value.set_files({"name": "chosen.jpg", "mimeType": "image/jpeg", "buffer": content})


def send(page, event, target, content):
    page.locator(target).evaluate(SEND_FILE, [event, list(content)])


def assert_outline_on(page, shown):
    """The outline lies on the object, in the element's pixels on the screen."""
    corners, box = page.locator("#overlay polygon").evaluate(CORNERS_ON_SCREEN), shown.bounding_box()
    shares = (np.array(corners) - (box["x"], box["y"])) / (box["width"], box["height"])
    np.testing.assert_allclose(shares * PHOTO_SIZE - 0.5, CORNERS, atol=2)


@pytest.mark.parametrize(("is_turned", "width"), [(False, 1280), (True, 360)], ids=["desktop", "phone, EXIF"])
def test_add_an_object_and_see_it_outlined(page, is_turned, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto("/")
    expect(page.get_by_text("No objects yet")).to_be_visible()
    choose(page, "Add objects", cover(1))
    page.get_by_label("Label").fill("dune")
    page.keyboard.press("Enter")
    expect(page.locator("#objects .badge")).to_have_text(["good"])

    choose(page, "Choose a photo", photo(1, is_turned))
    expect(page.locator("#results .name")).to_have_text(["dune"])
    assert_outline_on(page, page.locator("#photo"))
    seen = Image.open(io.BytesIO(page.locator("#photo").screenshot())).convert("L").resize((26, 17))
    upright = Image.open(io.BytesIO(photo(1))).convert("L").resize((26, 17))
    assert np.abs(np.subtract(seen, upright, dtype=float)).mean() < 8
    assert page.evaluate("document.documentElement.scrollWidth") == width

    page.locator("#results button").press("Enter")
    expect(page.get_by_role("dialog", name="dune")).to_contain_text("were found again in the photo")


def test_a_dropped_photo_is_cropped_by_pointer_and_keys(page, catalog):
    page.goto("/")
    expect(page.locator("#empty")).to_be_visible()
    send(page, "drop", "#catalog", photo(1, is_turned=True))
    expect(page.locator("#cropper")).to_be_visible()
    x, y, width, height = (
        page.locator("#cropper").bounding_box()[key] for key in ("x", "y", "width", "height")
    )
    page.mouse.move(x + 0.2 * width, y + 0.15 * height)
    page.mouse.down()
    page.mouse.move(x + 0.68 * width, y + 0.85 * height)
    page.mouse.up()
    page.get_by_label("Bottom right corner").press("ArrowRight")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#objects .name")).to_have_text(["sent"])
    (found,) = catalog.find(photo(1))
    np.testing.assert_allclose(found.box, np.multiply([0.2, 0.15, 0.7, 0.85], PHOTO_SIZE * 2), atol=3)


def test_markup_stays_text_from_a_pasted_photo_to_removal(page, catalog):
    label = "../<img src=x> 100% 書"
    catalog.add(cover(1), label=label, metadata={"note": "<b>bold</b>"})
    page.goto("/")
    send(page, "paste", "body", photo(1))
    expect(page.locator("#overlay span")).to_contain_text(label)
    expect(page.locator("#results img")).to_have_js_property("naturalWidth", 200)
    page.locator("#objects").get_by_text(label).click()
    expect(page.get_by_role("dialog", name=label)).to_contain_text("<b>bold</b>")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#status")).to_contain_text("nothing to look for")
    assert catalog.labels == []


def test_the_live_camera_is_searched_until_it_is_stopped(page, catalog):
    catalog.add(cover(1), label="dune")
    page.goto("/")
    page.get_by_role("button", name="Live camera").click()
    expect(page.locator("#results .name")).to_have_text(["dune"])
    page.get_by_role("button", name="Live camera").click()
    expect(page.locator("#invitation")).to_be_visible()
    page.wait_for_function("() => !document.querySelector('video').srcObject.active")


def test_bad_pictures_show_their_cause(page, catalog):
    catalog.add(cover(1), label="chosen")
    page.goto("/")
    send(page, "drop", "#stage", b"hello")
    expect(page.locator("#status")).to_contain_text("sent.png: not a picture")
    choose(page, "Add objects", b"hello")
    expect(page.locator("#add-status")).to_contain_text("becomes another view")
    page.keyboard.press("Enter")
    expect(page.locator("#add-status")).to_contain_text("chosen.jpg: not a picture")


def test_the_token_is_asked_for_until_it_is_right(page, catalog):
    catalog.add(cover(1), label="dune")
    page.evaluate("sessionStorage.clear()")
    page.goto("/")
    for given, hint in ("wrong", ""), (TOKEN, "That token was refused."):
        expect(page.locator("#token-status")).to_have_text(hint)
        page.get_by_label("Token", exact=True).fill(given)
        page.keyboard.press("Enter")
    expect(page.locator("#objects img")).to_have_js_property("naturalWidth", 200)


def test_many_objects_come_a_page_at_a_time(page, catalog):
    for number in range(30):
        catalog.add(cover(number), label=f"{number:02}")
    page.goto("/")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#objects .name")).to_have_text(catalog.labels)
    expect(page.locator("#more")).to_be_hidden()


def test_the_api_documentation_needs_no_other_host(page):
    page.goto("/docs")
    page.get_by_text("/find", exact=True).click()
    expect(page.get_by_role("button", name="Execute")).to_be_visible()
