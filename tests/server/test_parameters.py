"""A parameter that a route would ignore gets 422, and nothing changes."""

from typing import Annotated

import pytest
from fastapi import Depends, Query
from services import IMAGE, VALID


def test_every_documented_route_is_tried(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {(method.upper(), path) for path in paths for method in paths[path]} == set(VALID)


@pytest.mark.parametrize("route", VALID, ids=" ".join)
def test_an_unknown_repeated_or_misplaced_parameter_is_refused(full, catalog, route):
    client, (query, form) = full(), VALID[route]
    if route == ("POST", "/undo"):
        query = [("removal", client.delete("/object?label=02").json()["undo"])]
    before = catalog.objects()
    faults = [([("extra", "1")], []), ([("extra", "")], []), ([], [("extra", (None, "1"))])]
    faults += [([], [("extra", IMAGE[1])])]
    faults += [([each], []) for each in query] + [([], [each]) for each in form if each[0] != "images"]
    faults += [([], [(name, (None, value))]) for name, value in query]
    faults += [([(name, "1")], []) for name, _ in form]
    for more_query, more_form in faults:
        response = client.request(*route, params=query + more_query, files=form + more_form)
        ((name, _),) = more_query + more_form
        assert response.status_code == 422
        assert (repr(name) if form or more_query else "takes no body") in response.json()["error"]
    assert catalog.objects() == before
    assert client.request(*route, params=query, files=form).is_success


@pytest.mark.parametrize(
    "parts",
    [{"params": {"label": "01", "view": view}} for view in (1, "", -1)]
    + [{"data": {"view": 0}}, {"json": {"view": 0}}],
)
def test_a_delete_that_names_a_view_wrongly_keeps_the_object(client, catalog, parts):
    response = client.request("DELETE", "/object", **{"params": {"label": "01"}} | parts)
    assert response.status_code == 422 and "01" in catalog


def test_the_message_lists_what_the_route_takes(client):
    error = client.post("/preview?labels=01", files=[IMAGE]).json()["error"]
    assert error == "unknown query parameter 'labels': this route takes size"


def test_a_form_that_is_cut_within_its_last_field_is_refused(client, catalog):
    whole = client.build_request("POST", "/objects", files=VALID["POST", "/objects"][1])
    content, headers = whole.read(), {"Content-Type": whole.headers["Content-Type"]}
    response = client.post("/objects", content=content[: content.rindex(b"\r\n--")], headers=headers)
    assert response.status_code == 400 and catalog.labels == ["01", "02"]


def test_a_new_route_is_checked_with_the_parameters_of_its_dependencies(client):
    def shelf(number: Annotated[int, Query(alias="shelf")]):
        return number

    @client.app.get("/new")
    def new(number: Annotated[int, Depends(shelf)], row: int = 0):
        return number + row

    assert client.get("/new?shelf=1&row=2").json() == 3
    assert {client.get(f"/new?shelf=1&{more}").status_code for more in ("shelf=2", "number=2")} == {422}


@pytest.mark.parametrize("page", ["/", "/docs", "/static/main.js"])
def test_a_link_to_a_page_may_carry_any_query(client, page):
    assert client.get(f"{page}?utm_source=mail").is_success
