"""Patterns as people save and type them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hipposim as hs
from hipposim.associative import read_patterns

EXPECTED = np.array([[1, 0, 0, 1], [0, 1, 1, 0]], bool)


@pytest.mark.parametrize(
    "text",
    [
        "1,0,0,1\n0,1,1,0",
        "\ufeff1;0;0;1;;\r\n;;;;;\r\n0;1;1;0;;\r\n\r\n",
        "1,0;0,0;0,0;1,0\n0,0;1,0;1,0;0,0\n",
        "1\t-1\t−1\t+1\n-1\t1\t1\t-1\n",
        "# saved by numpy\n1.0e+00 0.0e+00 0.0e+00 1.0e+00\n0 1 1 0\n",
        'My patterns; 2027\n\na,b,c,d\n"TRUE",FALSE,false,True\n0, 1, 1, 0\n',
        "name,c1,c2,c3,c4\ncat,1,0,0,1\ndog,0,1,1,0\n",
        ",1,0,0,1\n,0,1,1,0\n",
        "1001\n0110\n",
        pd.DataFrame(EXPECTED * 1).to_csv(),
        pd.DataFrame(EXPECTED).to_csv(index=False),
        pd.DataFrame(EXPECTED * 1.0, columns=list("abcd")).to_csv(),
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    (tmp_path / "mine.CSV").write_text(text, encoding="utf-8", newline="")
    assert np.array_equal(read_patterns(tmp_path / "mine.CSV"), EXPECTED)


@pytest.mark.parametrize(
    "source",
    [
        "1001/0110",
        "1,0,0,1; 0,1,1,0",
        "[[1, 0, 0, 1], [0, 1, 1, 0]]",
        ["1001", "0110"],
        2 * EXPECTED - 1,
        pd.DataFrame(EXPECTED),
    ],
)
def test_typed_text_and_arrays(source):
    assert np.array_equal(read_patterns(source), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,O,0,1\n0,1,1,0", "line 1, cell 2: 'O' is not"),
        (b"l,0,0,1", "line 1, cell 1: 'l' is not"),
        (b"1,0,0,1\n0,,1,0", "line 2, cell 2: '' is not"),
        (b"1,0,0,1\n0,1,1", "line 2 has 3 cells, and line 1 has 4"),
        (b"0.5,0.2\n1,0", "line 1, cell 1: '0.5' is not"),
        (b"#DIV/0!,0\n1,0", "line 1, cell 1"),
        (b"1,0,-1", "both 0 and -1"),
        (b"a,b\n", "no pattern"),
        ("1,0\n0,1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(content, message, tmp_path):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(hs.HipposimError, match=f"bad.csv: .*{message}"):
        read_patterns(tmp_path / "bad.csv")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{"a": 1}]), "not a .npy file of numbers"),
        (np.ones((2, 2, 2)), "shape"),
        (np.array([[1, np.nan]]), "row 1, column 2"),
    ],
)
def test_a_bad_array_is_refused(array, message, tmp_path):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(hs.HipposimError, match=message):
        read_patterns(tmp_path / "bad.npy")


@given(st.text('01,;/ -.[]\n"a\t', max_size=20))
def test_any_text_gives_patterns_or_a_clear_error(text):
    try:
        patterns = read_patterns(text.split("\n") if "a" in text else text)
    except hs.HipposimError:
        return
    assert patterns.ndim == 2 and patterns.size and patterns.dtype == bool
