import numpy as np
import pytest

from whatwhere.astrometry.star_catalog import star_list
from whatwhere.datasets import DatasetError


def read(tmp_path, text):
    (tmp_path / "stars.csv").write_text(text, encoding="utf-8")
    return star_list(tmp_path / "stars.csv")


@pytest.mark.parametrize(
    "text",
    [
        "hr,ra_deg,dec_deg,magnitude\n1,97.575,-0.51,3.5",
        "\ufeffMy stars\r\n\r\nVmag;RA;DEC\r\n3,5;97,575;-0,51\r\n;;\r\n",
        '"RA (hours)","Dec (°)","Mag"\n"6,505","\u22120,51","3,5"',
        "RAJ2000\tDEJ2000\tVmag\n06 30 18.0\t-00 30 36\t3.5\n\t\t9",
        "#Column\tRAJ2000\n\nRAJ2000;DEJ2000;Vmag\ndeg;deg;mag\n------;-----;---\n97.575;-0.51; 3.5",
        "Right Ascension,Declination,V\n6h 30m 18s,-0° 30\u2032 36\u2033,+3.5",
        "ra,dec,mag\n6:30.3,-0:30:36.0,3.5",
        "ra_deg,dec,mag\n97:34:30,-0.51°,3.5",
        "ra,dec,absmag,mag,rarad\n6.505,-0.51,9,3.5,1.70300502",
    ],
)
def test_spellings_of_one_star(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), [[97.575, -0.51, 3.5]], rtol=1e-6)


def test_a_missing_magnitude_is_unknown(tmp_path):
    assert np.isnan(read(tmp_path, "ra,dec,mag\n100,5,\n101,5,3")[0, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ra,dec,mag\n6.5,1,3\n23.9,2,4", "hours or degrees"),
        ("ra_hours,dec,mag\n97,1,3", "line 2: .* no place"),
        ("ra,dec,mag\n97,1,3\n98,north,3", "line 3: dec must be a number"),
        ("ra,dec,mag\n97,,3", "line 2: dec must be a number"),
        ("ra,dec,mag\n97,1,-inf", "line 2: mag must be a number"),
        (f"ra,dec,mag\n{'9' * 400}:1:1,1,3", "line 2: ra must be a number"),
        ("ra,dec,mag\n6:75:00,1,3", "more than 60"),
        ("ra,dec,mag\n97,5,1,5,3,5", "too many cells"),
        ("ra,dec,mag\n97,1,", "a magnitude"),
        ("ra,dec\n97,1", "ra_deg,dec_deg,magnitude"),
        ("RAh,RAm,RAs,DEd,DEm,Vmag\n6,30,18,5,30,3", "one column"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, text)
