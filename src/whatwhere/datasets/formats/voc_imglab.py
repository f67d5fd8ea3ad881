"""The two XML formats: Pascal VOC's, with a file a picture, and that of dlib's imglab, with one for all."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from whatwhere.datasets.annotations import Box, Entry, class_name, is_set, stated_size, turned
from whatwhere.datasets.tables import DatasetError, number


def read_markup(path: Path) -> list[Entry]:
    """An entry for each picture. None, if this is some other XML. The parser fetches nothing."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DatasetError(
            f"{path}: this is not valid XML in the encoding that it states: {error}"
        ) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotation":
        return [_voc_entry(path, root)]
    return _imglab_entries(path, root) if root.tag == "dataset" else []


def _voc_entry(path: Path, root: Element) -> Entry:
    # The file's own name comes first: renaming a pair of files leaves the names within stale.
    names = [str(path.with_suffix("")), _text(root, "path"), _text(root, "filename")]
    boxes = [_voc_box(each, f"{path}, object {at}:") for at, each in enumerate(root.iter("object"), 1)]
    size = stated_size(*map(_children(root, "size").get, ("width", "height")))
    return Entry(path, [name for name in names if name], boxes, size, stands_alone=True)


def _voc_box(element: Element, place: str) -> Box:
    """VOC names the first and last pixel, counted from 1."""
    stated = _children(element, "bndbox")
    left, top, right, bottom = (
        number(stated.get(edge), f"{place} {edge}") for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    if right > left and bottom > top:  # Else it is a stray click, and stays without area.
        left, top = left - 1, top - 1
    difficult, crowd = (is_set(element.findtext(flag)) for flag in ("difficult", "iscrowd"))
    attributes = {each.findtext("name"): each.findtext("value") for each in element.iter("attribute")}
    edges = turned((left, top, right, bottom), attributes.get("rotation"))
    return Box(class_name(element.findtext("name")), edges, difficult, crowd)


def _imglab_entries(path: Path, root: Element) -> list[Entry]:
    wanted = (box for box in root.iter("box") if not is_set(box.get("ignore")))
    classes = sorted({class_name(box.findtext("label")) for box in wanted})
    entries = []
    for count, image in enumerate(root.iterfind("images/image"), 1):
        if not (name := image.get("file", "").strip()):
            raise DatasetError(f"{path}: image {count} names no file")
        entry = Entry(path, [name], stated_size=stated_size(image.get("width"), image.get("height")))
        for box in image.iterfind("box"):
            left, top, width, height = (
                number(box.get(key), f"{path}, a box of {name}: {key}")
                for key in ("left", "top", "width", "height")
            )
            label, ignored = _text(box, "label"), is_set(box.get("ignore"))
            labels = classes if ignored and not label else [class_name(label)]  # It then hides every class.
            entry.boxes += [Box(each, (left, top, left + width, top + height), ignored) for each in labels]
        entries.append(entry)
    return entries


def _children(element: Element, child: str) -> dict[str, str]:
    """The texts within `child` by their tags, several times sooner than by a path each."""
    return {each.tag: each.text or "" for parent in element.findall(child)[:1] for each in parent}


def _text(element: Element, child: str) -> str:
    return (element.findtext(child) or "").strip()
