import datetime
import random
from pathlib import Path

import openpyxl
import pytest

from whatwhere.datasets import DatasetError, spreadsheets
from whatwhere.datasets.product_lists import Product, product_list_text, read_product_list, typed_column

TEA = ("images/tea.jpg", "00417", {"name": "Thé, vert", "price": 9.5})
MILK = ("images/milk.png", "418", {"name": "Milk", "price": 1234.75})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "images/tea.jpg", "images/milk.png", "a/front.jpg", "b/front.jpg":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


def read(text, label_column=None):
    Path("list.csv").write_bytes(text.encode())
    return rows_of("list.csv", label_column)


def rows_of(name, label_column=None):
    products = read_product_list(Path(name), label_column).products
    return [each.problem or (each.picture.as_posix(), each.label, each.metadata) for each in products]


@pytest.mark.parametrize(
    "text",
    [
        'sku,name,image,price\n00417,"Thé, vert",images/tea.jpg,9.5\n418,Milk,images/milk.png,1234.75',
        "\ufeffsep=;\r\nSKU;name;Photo;price\r\n"
        "00417;Thé, vert;images\\tea.jpg;9,5\r\n418;Milk;milk;1.234,75\r\n",
        'Stock,2024\n\n,Product ID,name,Bild,price\n, 00417 ,"Thé, vert",TEA.JPG,9.50\n,,,,\n'
        ',418,Milk,C:\\shop\\images\\milk.png,"1,234.75"\n',
        "file\tlabel\tname\tprice\ntea\t00417\tThé, vert\t9.5\nmilk\t418\tMilk\t1234.75\n",
    ],
)
def test_a_list_reads_alike_however_it_is_saved(text):
    assert read(text) == [TEA, MILK]


def test_a_workbook_is_read_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Read the next sheet"])
    sheet = book.create_sheet("Stock")
    for row in ["Stock"], [], ["sku", "name", "image", "price"], [417, "Thé, vert", "tea.jpg", 9.5]:
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    sheet.append([418.0, "Milk", "milk.png", 1234.75])
    sheet.append([4006381333931, datetime.date(2024, 3, 1), "a/front.jpg", 0.1 + 0.2])
    sheet.append([5, "Gone", "gone.jpg"])
    book.save("list.xlsx")
    assert rows_of("list.xlsx")[:3] == [
        TEA,
        MILK,
        ("a/front.jpg", "4006381333931", {"name": "2024-03-01", "price": 0.3}),
    ]
    assert read_product_list(Path("list.xlsx")).products[3].place == "list.xlsx, sheet 'Stock', row 7"


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    openpyxl.Workbook().save("list.xlsx")
    monkeypatch.setattr(spreadsheets, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(DatasetError, match="unpack to over"):
        rows_of("list.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"sku,image", "no XLSX workbook"),
        ("a.xls", b"", "save it as XLSX or CSV"),
        ("a.csv", b"", "no row is a header"),
        ("a.csv", b"1,images/tea.jpg", "no row is a header"),
        ("a.csv", b"sku,image", "no rows"),
        ("a.csv", b"sku,image\n1,\n", "no column names pictures"),
        ("a.csv", b"sku,image,x,x\n1,tea.jpg,2,3", "two columns are called 'x'"),
        ("a.csv", b"sku,image\nTh\xe9,tea.jpg", "line 2.*UTF-8"),
        ("a.csv", b"id,sku,image\n1,2,tea.jpg", "among 'id', 'sku' with --label-column"),
        ("a.csv", b"Artikel,image\n1,tea.jpg", "among 'Artikel' with --label-column"),
    ],
)
def test_an_unclear_list_names_the_cause(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(DatasetError, match=cause):
        rows_of(name)


def test_the_labels_are_in_the_column_asked_for_or_else_the_likeliest():
    text = "name,id,image\nTea,7,tea.jpg"
    assert read(text) == [("images/tea.jpg", "7", {"name": "Tea"})]
    assert read(text, "NAME") == [("images/tea.jpg", "Tea", {"id": 7})]
    assert read("image\nimages/tea.jpg") == [("images/tea.jpg", "tea", {})]
    with pytest.raises(DatasetError, match="no column is called 'code'"):
        read(text, "code")


def test_each_column_of_pictures_gives_a_view_and_links_are_metadata():
    rows = read("sku,image 1,image 2,image url\n1,a/front.jpg,b/front.jpg,https://example.com/a.jpg")
    assert rows == [(f"{side}/front.jpg", "1", {"image url": "https://example.com/a.jpg"}) for side in "ab"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",tea.jpg", "no label"),
        ("1,", "names no picture"),
        ("1,c/front.jpg", "there is no picture 'c/front.jpg'"),
        ("1,front.jpg", "could be"),
        ("1,https://example.com/tea.jpg", "nothing is downloaded"),
        ("1,tea.jpg,green", "too many cells"),
        ("4.00638E+12,tea.jpg", "rounded the label"),
        ("#N/A,tea.jpg", "formula's error"),
    ],
)
def test_a_bad_row_says_why_and_spares_the_others(row, cause):
    bad, good = read(f"sku,image\n{row}\n2,milk.png")
    assert cause in bad and good == ("images/milk.png", "2", {})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4", "", "-2"], [4, "", -2]),
        (["4", "1.250"], [4, 1.25]),
        (["1 234,5", "2"], [1234.5, 2]),
        (["TRUE", "false"], [True, False]),
        *(
            (cells, cells)
            for cells in (["007", "8"], ["4006381333931"], ["1,250", "3"], ["1.5", "2,5"], ["NaN"])
        ),
    ],
)
def test_a_column_holds_numbers_only_if_that_is_sure(cells, values):
    assert repr(typed_column(cells)) == repr(values)


def test_a_point_that_may_group_thousands_stays_text():
    assert read("sku;image;stock\n1;tea.jpg;1.250") == [("images/tea.jpg", "1", {"stock": "1.250"})]


@pytest.mark.parametrize("seed", range(60))
def test_a_written_list_reads_back_the_same_and_holds_no_formula(seed):
    texts = ["=1+1", "'=x", "-", "-3", "007", "12", "a,b;c", 'say "hi"', "x.jpg", "沙丘", "true", "{", "a\nb"]
    values = [*texts, "", " pad ", 4, -2.5, 1e30, True, None, [1, "a"], {"k": {}}]
    keys = [
        "name",
        "sku",
        "id",
        "Label",
        "mask",
        "metadata",
        "image",
        "picture",
        "@a",
        "",
        " b",
        "c.png",
        "a;b;c;d",
    ]
    pick = random.Random(seed)
    products = [
        Product("", Path("images/tea.jpg"), label, {key: pick.choice(values) for key in pick.sample(keys, 3)})
        for label in pick.sample(texts, 3)
    ]
    text = product_list_text(products)
    assert read(text) == [("images/tea.jpg", each.label, each.metadata) for each in products]
    assert not any(f"{start}=1+1" in text for start in (",", "\n", ',"'))
