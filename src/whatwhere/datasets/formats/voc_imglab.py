"""XML annotations: Pascal VOC, with one file a picture, and dlib's imglab, with one file for all."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    ImageAnnotation,
    class_name,
    is_set,
    rotated,
    stated_size,
)
from whatwhere.datasets.formats.cvat import read_cvat
from whatwhere.datasets.tables import DatasetError, number


def read_xml(path: Path) -> list[ImageAnnotation]:
    """An entry for each picture of a VOC, imglab or CVAT file, and none for other XML. Nothing is fetched."""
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
    if root.tag == "annotations":
        return read_cvat(path, root)
    return _imglab_entries(path, root) if root.tag == "dataset" else []


def _voc_entry(path: Path, root: Element) -> ImageAnnotation:
    # The file's own name comes first: renaming a pair of files leaves the names within stale.
    names = [str(path.with_suffix("")), _text(root, "path"), _text(root, "filename")]
    origin = _voc_origin(root)
    boxes = [
        _voc_box(each, origin, f"{path}, object {at}:") for at, each in enumerate(root.iter("object"), 1)
    ]
    size = stated_size(*map(_children(root, "size").get, ("width", "height")))
    return ImageAnnotation(path, [name for name in names if name], boxes, size, has_own_file=True)


def _voc_origin(root: Element) -> int:
    """The number of the first pixel. VOC counts from 1, but Label Studio and CVAT write edges from 0."""
    source = _children(root, "source")
    is_cvat = source.get("annotation") == source.get("image") == "Unknown"
    return 0 if is_cvat or _children(root, "owner").get("name") == "Label Studio" else 1


def _voc_box(element: Element, origin: int, place: str) -> AnnotatedBox:
    stated = _children(element, "bndbox")
    left, top, right, bottom = (
        number(stated.get(edge), f"{place} {edge}") for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    if right > left and bottom > top:  # A stray click must stay without area, to be skipped.
        left, top = left - origin, top - origin
    difficult, crowd = (is_set(element.findtext(flag)) for flag in ("difficult", "iscrowd"))
    attributes = {each.findtext("name"): each.findtext("value") for each in element.iter("attribute")}
    edges = rotated((left, top, right, bottom), attributes.get("rotation"))
    return AnnotatedBox(class_name(element.findtext("name")), edges, difficult, crowd)


def _imglab_entries(path: Path, root: Element) -> list[ImageAnnotation]:
    wanted = (box for box in root.iter("box") if not is_set(box.get("ignore")))
    classes = sorted({class_name(box.findtext("label")) for box in wanted})
    entries = []
    for count, image in enumerate(root.iterfind("images/image"), 1):
        if not (name := image.get("file", "").strip()):
            raise DatasetError(f"{path}: image {count} names no file")
        entry = ImageAnnotation(
            path, [name], stated_size=stated_size(image.get("width"), image.get("height"))
        )
        for box in image.iterfind("box"):
            left, top, width, height = (
                number(box.get(key), f"{path}, a box of {name}: {key}")
                for key in ("left", "top", "width", "height")
            )
            label, ignored = _text(box, "label"), is_set(box.get("ignore"))
            # An ignored box without a label applies to every class.
            labels = classes if ignored and not label else [class_name(label)]
            entry.boxes += [
                AnnotatedBox(each, (left, top, left + width, top + height), ignored) for each in labels
            ]
        entries.append(entry)
    return entries


def _children(element: Element, child: str) -> dict[str, str]:
    """The texts within `child` by their tags. This is several times faster than a search for each."""
    return {each.tag: each.text or "" for parent in element.findall(child)[:1] for each in parent}


def _text(element: Element, child: str) -> str:
    return (element.findtext(child) or "").strip()
