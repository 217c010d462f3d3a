import pytest

from tellmore import InputError
from tellmore.records import read_predictions


@pytest.fixture
def read(tmp_path):
    def rows(name, content):
        (tmp_path / name).write_text(content)
        return read_predictions(tmp_path / name)

    return rows


def test_a_stray_quote_in_a_tsv_is_text_and_swallows_no_row(read):
    cells = ['"a dog runs', '"Stop" says the sign', 'a tv of 32"', '"a ""quoted"" cell"']
    rows = read("a.tsv", "id\tprediction\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)))
    assert [row.text.string for row in rows] == [*cells[:3], 'a "quoted" cell']


def test_a_quoted_line_break_in_a_tsv_stays_in_its_cell(read):
    assert [row.text.string for row in read("a.tsv", 'id\tprediction\n1\t"a\nb"\n2\tc\n')] == ["a\nb", "c"]


def test_an_empty_text_in_a_table_of_one_column_stays_counted(read):
    assert [row.text.string for row in read("a.csv", 'prediction\na\n""\nb\n\n')] == ["a", "", "b"]


def test_a_list_or_tuple_in_a_cell_is_read_without_its_brackets(read):
    (row,) = read("a.csv", "prediction,references\n['a dog runs'],\"('a dog', 'a cat')\"\n")
    assert (row.text.string, [text.string for text in row.references]) == ("a dog runs", ["a dog", "a cat"])


def test_a_table_without_a_header_is_not_scored_with_its_ids(read):
    with pytest.raises(InputError, match=r"a\.txt, line 1: every line has a tab"):
        read("a.txt", "1.jpg\ta dog\n2.jpg\ta cat\n")
