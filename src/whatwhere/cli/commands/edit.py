"""``whatwhere sync``, ``edit`` and ``export``: keeping a stored catalog true."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import whatwhere as ww
from whatwhere.cli.commands.catalog import (
    flat_rows_of_object,
    parse_metadata,
    rows_of_object,
    without_refusals,
)
from whatwhere.cli.inputs import open_catalog, open_cluster
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    CatalogPath,
    LabelBy,
    LabelColumn,
    Mask,
    Metadata,
    Neural,
    Region,
    Scheduler,
    Threads,
    parse_region,
    path_argument,
)
from whatwhere.cli.outputs import check_folder
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import form_of, present
from whatwhere.cli.terminal import say


def sync(
    path: CatalogPath,
    source: Annotated[Path, path_argument("SOURCE", "A folder of pictures, or a CSV or XLSX product list.")],
    remove: Annotated[bool, Option("--remove", help="Remove the objects and views that it lacks.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and change nothing.")] = False,
    label_by: LabelBy = "name",
    label_column: LabelColumn = None,
    neural: Neural = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Make a catalog follow a folder or a product list, and create it if need be.

    It follows new, edited and renamed pictures, and changed metadata.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    if not (dry_run or path.exists()):
        check_folder(path.parent)
    catalog = ww.Catalog(path, neural)
    if not dry_run and source.exists():
        catalog.ensure_weights()
    with (
        open_cluster(scheduler) as executor,
        progress_bar("Syncing") as progress,
        without_refusals() as refusals,
    ):
        report = catalog.sync(
            source,
            remove=remove,
            dry_run=dry_run,
            label_by=label_by,
            label_column=label_column,
            executor=executor,
            progress=progress,
        )
        refusals += (change.error for change in report.changes)
    try:
        present((change.to_json() for change in report.changes), lambda record: [record], form)
    finally:
        say(f"{'The plan, with nothing changed: ' * dry_run}{report.summary}.")
        if report.labels("missing"):
            say("What is missing stays in the catalog unless you give --remove.")


def edit(
    path: CatalogPath,
    label: Annotated[str, Argument(metavar="LABEL", help="As `list` shows it.")],
    rename: Annotated[str | None, Option(metavar="LABEL", help="Give it this label.")] = None,
    merge_into: Annotated[
        str | None, Option(metavar="LABEL", help="Make its pictures views of this object.")
    ] = None,
    replace: Annotated[
        Path | None, Option(metavar="PICTURE", help="Put this in the place of one view.", readable=False)
    ] = None,
    view: Annotated[
        int | None, Option(metavar="N", min=0, help="The view to replace. The first is 0.")
    ] = None,
    mask: Mask = None,
    region: Region = None,
    remove_view: Annotated[int | None, Option(metavar="N", min=0, help="Take this view out.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set-key", metavar="KEY=VALUE", help="Set a key of its metadata. Repeatable."),
    ] = None,
    unset: Annotated[
        list[str] | None, Option("--unset-key", metavar="KEY", help="Delete a key. Repeatable.")
    ] = None,
    metadata: Metadata = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Rename or merge an object, replace or remove one view, or change its metadata.

    A run makes one kind of change, wholly or not at all, and shows the object as it is then.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    if (
        sum(
            kind is not None
            for kind in (rename, merge_into, replace, remove_view, settings or unset or metadata)
        )
        != 1
    ):
        raise ww.ArgumentError(
            "give one of --rename, --merge-into, --replace and --remove-view, "
            "or any of --set-key, --unset-key and --metadata"
        )
    if replace is None and (view, mask, region) != (None, None, None):
        raise ww.ArgumentError("--view, --mask and --region go with --replace")
    catalog = open_catalog(path)
    if rename is not None:
        catalog.rename(label, rename)
    elif merge_into is not None:
        catalog.merge(label, merge_into)
    elif replace is not None:
        catalog.replace(label, replace, view=view or 0, mask=mask, region=parse_region(region))
    elif remove_view is not None:
        catalog.remove(label, remove_view)
    else:
        updates = {} if metadata is None else parse_metadata(metadata)
        catalog.update_metadata(label, updates | dict(map(_parse_setting, settings or ())), unset=unset or ())
    now = rename or merge_into or label
    record = catalog.entry(now).to_json() if now in catalog else {"label": now, "views": 0, "metadata": {}}
    present([record], rows_of_object, form, csv_rows_of=flat_rows_of_object)


def export(
    path: CatalogPath,
    folder: Annotated[Path, path_argument("FOLDER", "A new or empty folder.")],
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Write a catalog's pictures into a folder, with a product list that `add` reads back."""
    form = form_of(as_json, as_csv)
    catalog = open_catalog(path)
    check_folder(folder)
    with progress_bar("Exporting") as progress:
        record = {"output": str(catalog.export(folder, progress)), "objects": len(catalog)}
    present([record], lambda row: [row], form)


def _parse_setting(text: str) -> tuple[str, Any]:
    """The value is typed as a cell of a product list is."""
    from whatwhere.datasets.product_lists import typed_column

    key, sign, value = text.partition("=")
    if not (key and sign):
        raise ww.ArgumentError(f"--set-key takes KEY=VALUE, got {text!r}")
    return key, typed_column([value])[0]
