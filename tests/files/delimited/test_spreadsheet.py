import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from explorer.files.delimited.spreadsheet import encode_csv, escape_formula, unescape_formula


def test_formulas_are_escaped_and_numbers_are_not():
    rows = [["=1+1", -0.5], ["@x", np.float64(2)], [" +1", 3], ["a;=1", 4], ["é", 5]]
    assert encode_csv(["-id", "score"], rows).decode("utf-8-sig").splitlines() == [
        '"\'-id","score"',
        '"\'=1+1",-0.5',
        '"\'@x",2.0',
        '"\' +1",3',
        '"a;=1",4',
        '"é",5',
    ]


@given(st.text("'=+-@ a", max_size=5))
def test_unescape_inverts_escape(text):
    assert unescape_formula(escape_formula(text)) == text
    assert not escape_formula(text).lstrip().startswith(tuple("=+-@"))
