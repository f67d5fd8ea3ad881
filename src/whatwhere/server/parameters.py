"""The refusal of parameters that a route would otherwise ignore.

FastAPI drops unknown parameters and keeps the last of repeated ones, so a misspelt or misplaced one would
silently change what a request does.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant
from starlette.datastructures import ImmutableMultiDict

from whatwhere.server.answers import Refusal


async def check_parameters(request: Request) -> None:
    """Refuse with 422 whatever the route does not declare, or gets twice though it is no list.

    This is a dependency of the whole application, so it runs before every route, present or future.
    """
    dependants = list(_with_dependencies(request.scope["route"].dependant))
    query_fields = [field for dependant in dependants for field in dependant.query_params]
    form_fields = [field for dependant in dependants for field in dependant.body_params]
    _check_names("query parameter", request.query_params, query_fields)
    if form_fields:
        _check_names("form field", await request.form(), form_fields)  # FastAPI has parsed it already.
    else:
        async for chunk in request.stream():
            if chunk:
                raise Refusal(422, "this route takes no body: put its parameters in the query")


def _with_dependencies(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for dependency in dependant.dependencies:
        yield from _with_dependencies(dependency)


def _is_list(annotation: Any) -> bool:
    """Whether it is a list, or an optional one."""
    return any(get_origin(each) is list for each in (annotation, *get_args(annotation)))


def _check_names(kind: str, given: ImmutableMultiDict, fields: list[Any]) -> None:
    declared = {field.alias: field.field_info.annotation for field in fields}
    for name, count in Counter(name for name, _ in given.multi_items()).items():
        if name not in declared:
            choices = ", ".join(declared) or "none"
            raise Refusal(422, f"unknown {kind} {name[:100]!r}: this route takes {choices}")
        if count > 1 and not _is_list(declared[name]):
            raise Refusal(422, f"the {kind} {name!r} is given {count:,} times: this route takes one")
