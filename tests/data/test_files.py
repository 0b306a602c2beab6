import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.delimited import unmarked, write_csv
from standfirst.data.errors import BadInput
from standfirst.data.files import decode, open_text


@given(st.text().filter(lambda text: not text.startswith("\ufeff")))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_large_file_whose_accents_come_late_is_read_whole(tmp_path, encoding):
    text = "plain words\n" * 50_000 + "Zoë’s café, at £5\n" * 50_000
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    with open_text(tmp_path / "a.txt") as file:
        assert file.read() == text


def test_another_encoding_is_refused_and_not_garbled():
    with pytest.raises(BadInput, match="save it as UTF-8"):
        decode("Привет мир, как дела".encode("cp1251"))


@given(st.lists(st.text(st.sampled_from("'= \t\n+-@a")), min_size=1))
def test_the_marking_of_formulas_is_undone_exactly(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write_csv(path, [cells])
    with path.open(encoding="utf-8-sig", newline="") as file:
        (written,) = csv.reader(file)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in written)
    assert list(map(unmarked, written)) == cells
