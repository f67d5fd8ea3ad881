"""What a user does to the page, and a network that is slow or fails, for tests in a real browser."""

import itertools
import re

from playwright.sync_api import expect

_SEND_FILES = """([type, files]) => {
  const data = new DataTransfer();
  for (const [name, bytes] of files) data.items.add(new File([new Uint8Array(bytes)], name));
  const options = { bubbles: true, dataTransfer: data, clipboardData: data };
  document.body.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""
_BOXES = """elements => elements.map((each) => each.getBoundingClientRect())
  .map(({ left, top, right, bottom }) => [left, top, right, bottom])"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def visit(page, view):
    """Open the page, and wait until it has the catalog."""
    page.goto(f"/#{view}")
    expect(page.locator("#objects-status")).to_contain_text("object")


def choose(page, name, *files):
    """Each file is a name and a content."""
    with page.expect_file_chooser() as chooser:
        button(page, name).press("Enter")
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files])


def send(page, event, *files):
    """Drop or paste files."""
    page.evaluate(_SEND_FILES, [event, [[name, list(content)] for name, content in files]])


def drop_path(page, path):
    """Drop a file or folder from the disk, as the desktop does."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 150, "data": data})


def boxes(locator):
    """Each element's x0, y0, x1, y1 on the screen."""
    return locator.evaluate_all(_BOXES)


def point(locator, across, down):
    """The place on the screen at these shares of an element."""
    ((x0, y0, x1, y1),) = boxes(locator)
    return x0 + across * (x1 - x0), y0 + down * (y1 - y0)


def drag(locator, start, end):
    """Drag the mouse between shares of an element."""
    expect(locator).to_be_visible()
    mouse, start, end = locator.page.mouse, point(locator, *start), point(locator, *end)
    mouse.move(*start)
    mouse.down()
    mouse.move(*end, steps=2)
    mouse.up()


def touch(page, *steps):
    """Put fingers on the first step's points, move them through the others, and lift them."""
    session = page.context.new_cdp_session(page)
    for kind, points in zip(
        itertools.chain(["touchStart"], itertools.repeat("touchMove")), steps, strict=False
    ):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def route_of(path):
    return re.compile(rf"/{path}\?")


class Held:
    """Requests to one route hang until they are released."""

    def __init__(self, page, path, method):
        self._page, self._routes, self._is_holding = page, [], True

        def hold(route):
            if self._is_holding and route.request.method == method:
                self._routes.append(route)
            else:
                route.fallback()

        page.route(route_of(path), hold)

    def wait(self):
        """Return once one hangs."""
        until(self._page, lambda: self._routes)

    def release(self, **answer):
        """Pass them on, or give them this answer. Later ones go through."""
        self._is_holding = False
        for route in self._routes:
            route.fulfill(**answer) if answer else route.continue_()


def until(page, condition):
    """Wait for something outside the page, while the browser's events are handled."""
    for _ in range(600):
        if condition():
            return
        page.wait_for_timeout(50)
    raise AssertionError("it never happened")
