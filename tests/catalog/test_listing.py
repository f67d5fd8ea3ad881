import pytest
from catalogs import cover

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError

STOCK = {
    "coffee": {"aisle": "4", "name": "Café crème", "tags": ["hot", "fair"]},
    "tea 2": {"aisle": 4, "organic": True},
    "Tea 10": {"aisle": 14, "origin": {"land": "Nepal"}},
    "tea 010 %": {"aisle": 1, "organic": 1},
}


@pytest.fixture
def catalog():
    catalog = Catalog()
    for label, metadata in STOCK.items():
        catalog.add(cover(0), label=label, metadata=metadata)
    return catalog


def listed(catalog, query, **options):
    return [each.label for each in catalog.objects(query=query, **options)]


def test_a_query_finds_words_in_labels_and_values(catalog):
    answers = {
        "": list(STOCK),
        "CREME caf": ["coffee"],
        "nepal tea": ["Tea 10"],
        "%": ["tea 010 %"],
        "aisle": [],
    }
    assert {query: listed(catalog, query) for query in answers} == answers
    assert catalog.count("tea") == 3


def test_pages_follow_natural_order_also_after_a_label_that_has_gone(catalog):
    assert listed(catalog, "tea", limit=1) == ["tea 2"]
    catalog.rename("tea 2", "tea 11")
    assert listed(catalog, "tea", after="tea 2", limit=2) == ["Tea 10", "tea 010 %"]
    assert listed(catalog, "tea", after="tea 010 %") == ["tea 11"]


def test_labels_are_looked_up_by_their_metadata(catalog):
    assert catalog.labels_where({"aisle": "4"}) == catalog.labels_where({"aisle": 4.0}) == {"coffee", "tea 2"}
    assert catalog.labels_where({"aisle": [1, 4], "organic": True}) == {"tea 2"}
    assert catalog.labels_where({"tags": "fair"}) == {"coffee"}
    assert (catalog.labels_where({}), catalog.labels_where({"absent": 1})) == (set(STOCK), set())
    catalog.update_metadata("coffee", {"aisle": 5}, unset=["tags"])
    assert catalog.labels_where({"aisle": 4}) == {"tea 2"}
    assert catalog.metadata_keys() == ["aisle", "name", "organic", "origin"]
    with pytest.raises(ArgumentError):
        catalog.labels_where("aisle=4")
