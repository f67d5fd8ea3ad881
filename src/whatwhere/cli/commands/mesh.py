"""``whatwhere mesh``: a 3D model's pose in photos, its fit to measured points, and making one from slices."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Camera,
    Draw,
    Photos,
    Threads,
    output_option,
    parse_camera,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    form_of,
    matrix_rows,
    present,
    rows_of_photo,
)
from whatwhere.cli.terminal import Row

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with a 3D model.")

MeshPath = Annotated[Path, path_argument("MESH", "An STL, OBJ, PLY, OFF or GLB file.")]


@app.command()
def pose(
    mesh: MeshPath,
    photos: Photos,
    camera: Camera = None,
    matches: Annotated[
        Path | None,
        Option(metavar="CSV", help="Points x,y,z of the mesh, with their pixels u,v in the photo."),
    ] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Find the mesh's rotation and translation before the camera, from its edges or from matches.

    Without --camera, the focal length comes from each photo's EXIF.
    """
    from whatwhere.datasets.points import read_points
    from whatwhere.image.batch import answer_each

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    model, inputs, lens = ww.Mesh.load(mesh), Inputs(photos), parse_camera(camera or "exif")
    if matches is not None and len(inputs) != 1:
        raise ww.ArgumentError("--matches belong to one photo")
    pairs = None if matches is None else read_points(matches, "xyzuv")
    drawings = Drawings(draw, [mesh, matches], inputs.pictures)

    def locate(photo: Any) -> ww.Pose | None:
        if pairs is None:
            return model.locate(photo, lens)
        return model.pose_from_matches(photo, pairs[:, :3], pairs[:, 3:], lens)

    def describe(photo: Path, found: ww.Pose | None) -> Record:
        return {"pose": found and found.to_json()} | drawings.save(photo, lambda: model.draw(photo, found))

    answers = answer_each(locate, [*inputs.paths], None)
    present(inputs.records(answers, describe), _rows_of_pose, form, len(inputs))


@app.command()
def register(
    mesh: MeshPath,
    points: Annotated[Path, path_argument("POINTS", "A table of x,y,z, measured on the object.")],
    landmarks: Annotated[
        Path | None,
        Option(metavar="CSV", help="Start from these pairs: mesh_x,mesh_y,mesh_z and the measured x,y,z."),
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Find the rigid motion that lays the mesh onto measured points."""
    from whatwhere.datasets.points import read_points

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    model, start = ww.Mesh.load(mesh), None
    if landmarks is not None:
        pairs = read_points(landmarks, ["mesh_x", "mesh_y", "mesh_z", *"xyz"])
        start = ww.procrustes(pairs[:, :3], pairs[:, 3:])
    with progress_bar("Registering"):
        fit = model.register(read_points(points, "xyz"), start)
    present([{"matrix": None, "inliers": 0} if fit is None else fit.to_json()], _rows_of_fit, form)


@app.command()
def build(
    slices: Annotated[Path, path_argument("SLICES", "A folder of slices, or a multi-page TIFF.")],
    output: Annotated[Path, output_option("Save the mesh here, as STL, OBJ, PLY, OFF or GLB.")],
    spacing: Annotated[
        tuple[float, float, float], Option(metavar="X Y Z", help="Between columns, rows and slices.")
    ] = (1, 1, 1),
    level: Annotated[
        float | None, Option(metavar="X", help="The stored value at the surface, rather than choose.")
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Make a mesh of the largest object in a stack of slices."""
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    prepare_output(output, "mesh", [slices])
    with progress_bar("Building") as progress:
        model = ww.Mesh.from_slices(slices, spacing, level, progress=progress)
        model.save(output)
    record = {"output": str(output), "vertices": len(model.vertices), "faces": len(model.faces)}
    present([record], lambda each: [each], form)


def _rows_of_pose(record: Record) -> list[Row]:
    if record["pose"] is None:
        return rows_of_photo(record, [{"rotation and translation": "(none)"}])
    rows = zip(record["pose"]["rotation"], record["pose"]["translation"], strict=True)
    lines = [" ".join(f"{value: 10.5g}" for value in (*turn, shift)) for turn, shift in rows]
    return rows_of_photo(record, [{"rotation and translation": line} for line in lines])


def _rows_of_fit(record: Record) -> list[Row]:
    return matrix_rows(record, "(none: the points do not lie on this mesh)")
