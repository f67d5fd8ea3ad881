"""Write docs/api/ from the docstrings: python scripts/api_reference.py

A page has the public names of its modules, and then the unexported classes that those return or hold.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from typing import Any

FOLDER = Path(__file__).parents[1] / "docs/api"
#: For each page, its modules below `whatwhere`. Each gives the names after it, or else its `__all__`.
PAGES = {
    "whatwhere": ["", "recognition.explanation Explanation", "meshes.icp SurfaceFit"],
    "features": ["features"],
    "interop": ["interop"],
    "geometry": ["geometry"],
    "words": ["words"],
    "datasets": ["datasets"],
    "evaluate": ["evaluate"],
    "image": [
        "image load load_mask list_images",
        "image.colour_spaces colour_planes colour_levels",
        "image.drawing draw_matches contact_sheet",
    ],
    "metrics": [
        "metrics.distances distances similarities",
        "metrics.detection detection_curve coco_average_precision PictureBoxes",
    ],
    "categories": [
        "categories.learned",
        "categories.looks Look",
        "categories.subspace_transformers Eigenfaces Fisherfaces",
    ],
    "detectors": ["detectors.opencv_cascades"],
    "catalog": ["catalog.cluster cluster"],
    "server": ["server"],
}
#: Members that serve other modules of the package, and no user.
INTERNAL = {
    "Catalog": "add_sources snapshot",
    "FilterBank": "collect statistics for_tiles",
    "Look": "holds_function is_self_contained",
    "Mesh": "area_vectors edges creases",
}
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)
LISTS = "Parameters", "Returns", "Yields", "Attributes", "Raises", "Warns"


def exported(page: str) -> Iterator[tuple[str, Any]]:
    """The dotted name of each function and class, and the thing itself."""
    for line in PAGES[page]:
        below, *names = line.split(" ")
        module = import_module(f"whatwhere.{below}".rstrip("."))
        for name in sorted(names or module.__all__, key=str.lower):
            if callable(thing := getattr(module, name)):
                yield f"{module.__name__}.{name}", thing


def is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").startswith("whatwhere")


def definition(thing: Any) -> Any:
    return ast.parse(dedent(inspect.getsource(thing))).body[0]


def members(owner: type, known: set[Any]) -> Iterator[tuple[str, Any, bool]]:
    """Name, function and whether it is a property. Those of a base that has its own entry are left to it."""
    # The first is scikit-learn's, and the second ties a result to its photo.
    seen = {"fit_transform", "shown_with", *INTERNAL.get(owner.__name__, "").split()}
    for base in (base for base in owner.__mro__ if is_ours(base) and (base is owner or base not in known)):
        for name, member in vars(base).items():
            held = (getattr(member, field, None) for field in ("fget", "func", "_compute", "__func__"))
            function = next(filter(None, held), member)
            is_public = not name.startswith("_") or (name == "__call__" and function.__doc__)
            if is_public and inspect.isfunction(inspect.unwrap(function)) and name not in seen:
                seen.add(name)
                yield name, function, not callable(getattr(owner, name))


def docstring(thing: Any) -> str:
    """That which a dataclass makes up, or a class inherits, does not count."""
    return (ast.get_docstring(definition(thing)) if inspect.isclass(thing) else inspect.getdoc(thing)) or ""


def fields(owner: type) -> dict[str, str]:
    """The annotation of each public attribute, constants aside, that a class declares."""
    lines = [line for line in definition(owner).body if isinstance(line, ast.AnnAssign)]
    return {line.target.id: ast.unparse(line.annotation) for line in lines if line.target.id[0].islower()}


def returned(function: Any) -> str:
    node = definition(function).returns
    return re.sub(r"NDArray\[np\.(\w+?)_?\]", r"NDArray[\1]", ast.unparse(node)).replace("'", "")


def signature(name: str, function: Any) -> str:
    parts = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        part = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name
        if each.default is not each.empty:
            part += f"={getattr(each.default, '__name__', None) or repr(each.default)}"
        parts += [part] * (each.name not in ("self", "cls"))
    return f"{name}({', '.join(parts)})"


def markdown(text: str) -> str:
    """From NumPy's docstring format."""
    text = re.sub(r"``docs/((?:\w+/)?([\w-]+\.md))``", r"[\2](../\1)", text)
    text = re.sub(r" \[(\d+)\]_", r" (\1)", text).replace("``", "`")
    text = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.M)
    opening, *rest = SECTION.split(text)
    parts = [opening.strip()]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title in LISTS:
            body = re.sub(r"^(\S.*)((?:\n+ .*)*)", partial(list_item, title), body, flags=re.M)
        parts += [f"*{title}*", re.sub(r"^\.\. \[(\d+)\]", r"\1.", body, flags=re.M).strip()]
    return "\n\n".join(parts)


def list_item(title: str, found: re.Match) -> str:
    names, _, kind = found[1].partition(" : ")
    head = found[1] if title in ("Returns", "Yields") else f"`{names}`" + f": {kind}" * bool(kind)
    return f"- {head}" + f". {' '.join(found[2].split())}" * bool(found[2])


def named_in(annotation: str, source: Any) -> Iterator[type]:
    """Our classes in an annotation of the function or class `source`."""
    for dotted in dict.fromkeys(re.findall(r"[\w.]+", annotation)):
        thing = sys.modules[source.__module__]
        for word in dotted.split("."):
            thing = getattr(thing, word, None)
        if inspect.isclass(thing) and is_ours(thing):
            yield thing


def entries(name: str, thing: Any, known: set[Any]) -> Iterator[tuple[str, str, str, list[tuple[Any, str]]]]:
    """Its heading, call and docstring, and the annotations that lead on; then the same for each member."""
    short, text = name.rpartition(".")[2], docstring(thing)
    if not inspect.isclass(thing):
        yield (
            f"## {short}",
            f"{signature(name, thing)} -> {returned(thing)}",
            text,
            [(thing, returned(thing))],
        )
        return
    bases = [base.__name__ for base in thing.__bases__ if base in known or issubclass(base, Exception)]
    call = f"class {name}" + f"({', '.join(bases)})" * bool(bases)
    is_record = hasattr(thing, "__dataclass_fields__") or issubclass(thing, tuple)
    if is_record and "Attributes" not in text:
        call += f": {', '.join(fields(thing))}" * bool(fields(thing))
    if "." in name and is_ours(thing.__init__) and not is_record:
        call = signature(name, thing.__init__)
    named = [kind for field, kind in fields(thing).items() if re.search(rf"(^|`|, ){field}\b", text, re.M)]
    yield f"## {short}", call, text, [(thing, kind) for kind in named]
    for member, function, is_property in members(thing, known):
        result = returned(function)
        call = f"{member}: {result}" if is_property else f"{signature(member, function)} -> {result}"
        text = inspect.getdoc(function if function.__doc__ else getattr(thing, member)) or ""
        yield f"### {short}.{member}", call, text, [(function, result)]


def pages() -> dict[str, list[tuple[str, str, str]]]:
    """The heading, call and docstring of each entry of each page."""
    queues = {page: list(exported(page)) for page in PAGES}
    known = {thing for queue in queues.values() for _, thing in queue}
    result: dict[str, list[tuple[str, str, str]]] = {page: [] for page in PAGES}
    for page, queue in queues.items():
        for name, thing in queue:  # It grows meanwhile.
            for heading, call, text, leads in entries(name, thing, known):
                result[page].append((heading, call, text))
                for source, annotation in leads:
                    queue += [
                        (each.__name__, each) for each in named_in(annotation, source) if each not in known
                    ]
                    known.update(each for _, each in queue)
    return result


def files(content: dict[str, list[tuple[str, str, str]]]) -> dict[str, str]:
    """The text of each file, by its name."""
    note = "`scripts/api_reference.py` writes this page from the docstrings."
    index, result = [f"# API reference\n\n{note}\n\n| Page | Names |\n|---|---|"], {}
    for page, listed in content.items():
        title = "whatwhere" if page == "whatwhere" else f"whatwhere.{page}"
        parts = [f"{heading}\n\n`{call}`\n\n{markdown(text)}" for heading, call, text in listed]
        result[f"{page}.md"] = "\n\n".join([f"# `{title}`", f"[All pages](README.md). {note}", *parts]) + "\n"
        headings = [heading.split()[1] for heading, _, _ in listed]
        slugs = [heading.lower().replace(".", "") for heading in headings]
        links = [
            f"[{heading}]({page}.md#{slug}{f'-{slugs[:at].count(slug)}' * (slug in slugs[:at])})"
            for at, (heading, slug) in enumerate(zip(headings, slugs, strict=True))
            if "." not in heading
        ]
        index.append(f"| [`{title}`]({page}.md) | {', '.join(links)} |")
    return result | {"README.md": "\n".join(index) + "\n"}


if __name__ == "__main__":
    written = files(pages())
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text, "utf-8")
