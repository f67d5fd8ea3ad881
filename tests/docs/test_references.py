"""What the manual points to exists: pages, headings, pictures, files of the source, and the peers' names."""

import pkgutil
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{nth}" if nth else slug for slug, count in counts.items() for nth in range(count)}


def links(page):
    """The file and the anchor of each."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    known = {page: anchors(page) for page in PAGES}
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in known[file])
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    pages = [page for page in ROOT.glob("docs/**/*.md") if page.parent.name != "api"]
    assert not [page.name for page in pages if page not in listed]


def test_named_source_files_exist():
    named = {path for page in PAGES for path in re.findall(r"`((?:\w+/)+\w+\.pyi?)`", prose(page))}
    assert not [
        path for path in named if not ((ROOT / path).exists() or (ROOT / "src/whatwhere" / path).exists())
    ]


def test_pages_that_the_source_names_exist():
    sources = (file.read_text("utf-8") for file in ROOT.glob("src/**/*.py"))
    named = {path for source in sources for path in re.findall(r"docs/[\w/-]+\.md", source)}
    assert not [path for path in named if not (ROOT / path).exists()]


@pytest.mark.parametrize("peer", ["cv2", "skimage"])
def test_the_peers_have_the_names_that_we_translate(peer):
    pytest.importorskip(peer)
    names = re.findall(rf"`({peer}\.[\w.]+)`", prose(ROOT / "docs/from-opencv.md"))
    assert len(names) > 20
    for name in names:
        pkgutil.resolve_name(name)
