import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsift.data import limits
from qsift.data.tables import delimited, values
from qsift.data.tables.dates import Dates
from qsift.data.tables.encode import fit_encoder
from qsift.data.tables.read import read_table
from qsift.errors import QsiftError, for_the_record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def amounts(frame, spell, **options):
    return text(frame.assign(amount=frame["amount"].map(spell)), **options)


def insert(frame, line, extra):
    lines = text(frame).splitlines(keepends=True)
    return "".join([*lines[:line], extra, *lines[line:]])


def workbook(frame, **options):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"About": ["Claims of 2024"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, sheet_name="Claims", index=False, **options)
        book.sheets["Claims"].cell(1, 1).value = "Claims" if options else frame.columns[0]
    return file.getvalue()


def archive(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


SAME = {
    "clean": text,
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "CRLF": lambda f: text(f).replace("\n", "\r\n"),
    "bare CR ending in CRLF": lambda f: text(f).replace("\n", "\r") + "\n",
    "no last line end": lambda f: text(f).rstrip(),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" "),
    "aligned": lambda f: text(f, sep="|", quoting=csv.QUOTE_NONNUMERIC).replace("|", "   "),
    "space before quotes": lambda f: text(f, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "stray spaces": lambda f: text(f).replace(",", " , "),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2 at level 1": lambda f: bz2.compress(text(f).encode(), 1),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "Zstandard": lambda f: pa.compress(text(f).encode(), "zstd", asbytes=True),
    "pzstd": lambda f: b"\x50\x2a\x4d\x18\0\0\0\0" + pa.compress(text(f).encode(), "zstd", asbytes=True),
    "zip": lambda f: archive({"a/claims.csv": text(f), "__MACOSX/a/._claims.csv": "", "README.txt": "Claims"}),
    "zip of a workbook": lambda f: archive({"claims.xlsx": workbook(f)}),
    "zip of Parquet": lambda f: archive({"claims.parquet": f.to_parquet()}),
    "JSON Lines": lambda f: f.to_json(orient="records", lines=True, date_format="iso"),
    "JSON Lines with a byte-order mark": lambda f: "\ufeff" + SAME["JSON Lines"](f),
    "single quotes": lambda f: text(f, quoting=csv.QUOTE_ALL, quotechar="'"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "thousands commas": lambda f: amounts(f, "{:,.2f}".format),
    "thousands points": lambda f: amounts(f, lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."), sep=";"),
    "thousands spaces": lambda f: amounts(f, lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\u00a0"), sep=";"),
    "thousands apostrophes": lambda f: amounts(f, lambda x: f"CHF {x:_.2f}".replace("_", "'")),
    "accounting": lambda f: amounts(f, lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})"),
    "reais": lambda f: amounts(f, "R$ {:.2f}".format),
    "kroner": lambda f: amounts(f, "{:.2f}\u00a0kr.".format),
    "won, with a mark of direction": lambda f: amounts(f, "\u200e₩{:.2f}".format),
    "numbers that Excel guards": lambda f: amounts(f, '="{}"'.format),
    "joined files": lambda f: text(f[:30]) + "\ufeff" + text(f[30:]),
    "typographic minus": lambda f: amounts(f, lambda x: str(x).replace("-", "\u2212")),
    "quoted numbers": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "empty rows": lambda f: insert(f, 5, "\n,,,,\n   \n") + ",,,,\n\n",
    "title": lambda f: "Claims, as of May\n\n" + text(f),
    "title from a spreadsheet": lambda f: "Claims,,,,\nRows:,60,,,\n,,,,\n" + text(f),
    "title on two lines": lambda f: '"Claims\nof 2024"\n' + text(f),
    "title over decimal commas": lambda f: "Claims, 2024\n" + text(f, sep=";", decimal=","),
    "units": lambda f: insert(f, 1, ",CHF,years,,\n"),
    "totals": lambda f: text(f) + f"Total,{f.amount.sum():.1f},,,\n",
    "totals in another language": lambda f: text(f) + f"Yhteensä,{f.amount.sum():.2f},{f.age.sum()},,\n",
    "separator after the names": lambda f: text(f).replace("\n", ",\n", 1),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "dotted dates": lambda f: text(f, date_format="%d.%m.%Y %H:%M"),
    "month names": lambda f: text(f, date_format="%d-%b-%Y"),
    "SAS times": lambda f: text(f, date_format="%d%b%Y:%H:%M:%S"),
    "Oracle times": lambda f: text(f, date_format="%d-%b-%y %I.%M.%S.%f %p"),
    "Db2 times": lambda f: text(f, date_format="%Y-%m-%d-%H.%M.%S.%f"),
    "times of a web server": lambda f: text(f, date_format="%d/%b/%Y:02:00:00 +0200"),
    "Japanese dates": lambda f: text(f, date_format="%Y年%m月%d日"),
    "time zone": lambda f: text(f, date_format="%Y-%m-%dT02:00:00+02:00"),
    "Parquet": lambda f: f.to_parquet(),
    "Excel": workbook,
    "Excel with a title": lambda f: workbook(f, startrow=2),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_reads_and_scores_as_the_clean_table(variant, claims, save, load, stream):
    path = save(SAME[variant](claims), "my files [2]/claims 2024.CSV")
    pd.testing.assert_frame_equal(read_table(path), claims)
    dataset = load("", path=path, label=None)
    encoder = dataset.for_raw_rows(fit_encoder(dataset.features)[0])
    matrix, problems = encoder.encode(pd.concat(stream(path, encoder.names)))
    assert len(problems) == {"empty rows": 2, "units": 1, "joined files": 1}.get(variant, variant.startswith("totals"))
    np.testing.assert_array_equal(np.delete(matrix, list(problems), axis=0), fit_encoder(claims)[1])


@pytest.mark.parametrize("last", ["Total,99.5,2", "Total,,", "North,80.0,3"])
def test_a_last_row_stays_unless_it_holds_the_sums(last, save):
    assert len(read_table(save(f"merchant,litres,pump\nNorth,41.5,1\nSouth,38.5,2\n{last}\n"))) == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_and_never_guessed(encoding, claims, save):
    path = save(text(claims).encode(encoding))
    with pytest.raises(QsiftError, match=r"not UTF-8 text. Set encoding"):
        read_table(path)
    pd.testing.assert_frame_equal(read_table(path, encoding=encoding), claims)


def test_bad_lines_are_skipped_and_counted_on_request(claims, save):
    path = save(insert(claims, 40, "2024-01-01,12\n") + "1,2,3,4,5,6\n")
    with pytest.raises(QsiftError, match=r"line 41.*set skip_bad_lines=true"):
        read_table(path)
    with pytest.warns(UserWarning, match="too few or too many values skipped: 2"):
        pd.testing.assert_frame_equal(read_table(path, skip_bad_lines=True), claims)


def test_long_cells(claims, save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 100_000)
    claims.loc[[0, 50], "région"] = "long, " * 50_000 + "cell"
    pd.testing.assert_frame_equal(read_table(save(claims)), claims)


def test_a_cell_over_two_lines_is_whole_wherever_a_block_ends(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 600)
    for padding in range(0, 20, 2):
        cells = ["x" * (1 + padding), *["ab"] * 115, "first\nsecond", *["cd"] * 150]
        assert read_table(save(pd.DataFrame({"note": cells, "n": 1})))["note"].tolist() == cells


def test_quotes_inside_a_cell_are_not_taken_for_padding(save, monkeypatch):
    monkeypatch.delattr(delimited.DelimitedFile, "_rows_slowly")
    notes = ['said, "no"', "plain"]
    assert read_table(save(pd.DataFrame({"note": notes, "n": 1})))["note"].tolist() == notes


def test_a_web_page_under_a_workbooks_name_is_refused(claims, save):
    with pytest.raises(QsiftError, match="is a web page"):
        read_table(save(claims.to_html(), "claims.xls"))


@given(st.lists(st.none() | st.sampled_from(["NA", "None", "Ünknown"]) | st.text(" \t\u00a0naN/-?éx", max_size=4)))
def test_text_is_trimmed_and_its_gaps_are_found_as_plain_python_would(cells):
    gaps = {*values.MISSING, "ünknown"}
    expected = [None if cell is None or cell.strip().lower() in gaps else cell.strip() for cell in cells]
    found = values.as_text(pd.Series(["first", *cells], dtype="str")[1:], ("ünknown",))
    assert [None if pd.isna(cell) else cell for cell in found] == expected


@pytest.mark.parametrize("variant", ["clean", "stray spaces", "Parquet", "Excel"])
def test_every_cell_of_the_result_can_be_changed(variant, claims, save):
    table = read_table(save(SAME[variant](claims)))
    for name in table:
        table.loc[0, name] = table.loc[1, name]
    assert table.loc[0].tolist() == claims.loc[1].tolist()


def test_an_apostrophe_is_no_quote(save):
    cities = ["'s-Hertogenbosch", "L'Aquila", "'t Zand"]
    assert read_table(save(pd.DataFrame({"city": cities, "n": 1})))["city"].tolist() == cities


def test_a_version_is_no_date_and_a_day_that_reads_one_way_needs_no_setting(save):
    table = read_table(save("seen,app,n\n7/7/2017 3:30,2.1.10,1\n7/7/2017 3:31,2.1.11,2\n"))
    assert table.loc[0].tolist() == [pd.Timestamp("2017-07-07 03:30"), "2.1.10", 1]


def test_a_dataframe_gets_the_same_types_and_is_not_changed(claims):
    raw = claims.astype(str).astype(object)
    before = raw.copy()
    pd.testing.assert_frame_equal(read_table(raw), claims)
    pd.testing.assert_frame_equal(raw, before)


@pytest.mark.parametrize("options", [{}, {"sep": " "}, {"sep": ";", "decimal": ","}])
def test_no_header(options, claims, save):
    with pytest.warns(UserWarning, match="no header"):
        table = read_table(save(text(claims, header=False, **options)))
    pd.testing.assert_frame_equal(table, claims.set_axis([f"column{i}" for i in range(5)], axis=1))


@pytest.mark.parametrize(
    ("content", "options", "names", "rows"),
    [
        ("a,b,a, a ,\n1,2,3,4,5\n", {}, ["a", "b", "a.1", "a.2", "column4"], 1),
        ("0,1,2\n5,6,7\n8,9,1\n", {}, ["0", "1", "2"], 2),
        ("firm,2021,2022,2023\nx,6,7,1\ny,9,1,2\n", {}, ["firm", "2021", "2022", "2023"], 2),
        ("7,9\n5,6\n", {"header": True}, ["7", "9"], 1),
        ("cap,stem\nred,long\nred,short\n", {}, ["cap", "stem"], 2),
        ("red,long\nred,short\nblue,long\n", {}, ["column0", "column1"], 3),
        ("cap,stem\nred,long\n", {"header": False}, ["column0", "column1"], 2),
        ('"x","y"\n"1",5,6\n"2",7,8\n', {}, ["column0", "x", "y"], 2),
        ("made,by\na,b\n1,2\n3,4\n", {"skip_rows": 1}, ["a", "b"], 2),
        ("amount paid\n1.5\n2.5\n", {}, ["amount paid"], 2),
        ("1,,,\n1,2,3,4\n5,6,7,8\n", {}, [f"column{i}" for i in range(4)], 3),
        ("x,#N/A!,2,3\nx,1,2,3\ny,5,6,7\n", {}, [f"column{i}" for i in range(4)], 3),
        ("kg\n8,116\n2,75\n", {}, ["kg"], 2),
        ("a:b\n1:2\n", {"delimiter": ":"}, ["a", "b"], 1),
    ],
)
def test_headers(content, options, names, rows, save):
    table = read_table(save(content), **options)
    assert (list(table.columns), len(table)) == (names, rows)


@pytest.mark.parametrize("spelling", ["", " ", "NA", "?", "null", "NULL", "n/a", "#N/A", "-999", "unknown"])
def test_missing_values(spelling, save):
    table = read_table(
        save(
            f"a,b,c\n1.5,2,x\n{spelling},{spelling},{spelling}\n3.5,4,y\n7.5,8,y\n".replace("\n", ",1\n").replace(
                "c,1", "c,d"
            )
        ),
        missing=[-999, "Unknown"],
    )
    np.testing.assert_array_equal(table[["a", "b"]], [[1.5, 2], [np.nan, np.nan], [3.5, 4], [7.5, 8]])
    assert table["c"].isna().tolist() == [False, True, False, False]


def test_words_among_numbers_never_make_categories_silently(claims, save):
    claims["amount"] = claims["amount"].astype(str)
    claims.loc[7, "amount"] = "#DIV/0!"
    claims["mostly"] = ["withheld"] * 35 + [str(i + 0.5) for i in range(25)]
    claims["children"] = ["0", "1", "2", "3+"] * 15
    claims["weight"] = [f"{i} kg" for i in range(60)]
    with pytest.warns(UserWarning) as caught:
        table = read_table(save(claims))
    assert table[["amount", "mostly", "children"]].dtypes.tolist() == ["float64", "float64", "category"]
    assert [str(warning.message) for warning in caught] == [
        '"amount" holds numbers, but other text in 1 of its rows (first in row 8): read as missing.',
        '"mostly" holds numbers, but other text in 35 of its rows (first in row 1): read as missing.',
        '"children" holds numbers, but other text in 15 of its rows: read as categories.',
        '"weight" has letters after its numbers: read as text.',
    ]


@pytest.mark.parametrize(
    ("content", "setting", "options", "value"),
    [
        ("a;b\n1.234;1\n12;0\n", "decimal=comma", {"decimal": "comma"}, 1234),
        ("a;b\n1.234;1\n12;0\n", "decimal=point", {"decimal": "point"}, 1.234),
        ("a\tb\n1,234\t1\n12\t0\n", "decimal=comma", {"decimal": "comma"}, 1.234),
        (
            "a,b\n01/02/2024,1\n03/04/2024,0\n",
            "day_first=true",
            {"day_first": True},
            pd.Timestamp("2024-02-01"),
        ),
        (
            "a,b\n01/02/2024,1\n03/04/2024,0\n",
            "day_first=false",
            {"day_first": False},
            pd.Timestamp("2024-01-02"),
        ),
        ("a,b\n仈,1\n仈,0\n".encode("gbk"), "encoding", {"encoding": "gbk"}, "仈"),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(content, setting, options, value, save):
    with pytest.raises(QsiftError, match=setting):
        read_table(save(content))
    assert read_table(save(content), **options).loc[0, "a"] == value


def test_other_columns_settle_an_ambiguous_one(save):
    table = read_table(save("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n12;1,5;03/04/2024;14/02/2024\n"))
    assert table.loc[0, ["a", "c"]].tolist() == [1234, pd.Timestamp("2024-02-01")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: "", "is empty"),
        (lambda f: "\n ,\n", "is empty"),
        (lambda f: text(f.iloc[:0]), "no rows"),
        (
            lambda f: insert(f, 40, "2024-01-01,1,5,30,Bern,no\n"),
            "line 41: the table has 5 columns, but this line has 6",
        ),
        (lambda f: text(f) + "2024-01-01,12", "line 62"),
        (lambda f: insert(f, 40, '2024-01-01,1.5,30,Bern,"no\n'), "not closed"),
        (lambda f: gzip.compress(text(f).encode())[:-40], "cannot read"),
        (lambda f: f.to_parquet()[:-20], "cannot read"),
        (lambda f: workbook(f)[:-200], "cannot read"),
        (lambda f: np.random.default_rng(0).bytes(5000), "not"),
        (lambda f: bytes(100), "damaged"),
        (lambda f: archive({"a.csv": text(f), "b.csv": text(f)}), 'one table, but holds "a.csv", "b.csv"'),
    ],
)
def test_a_broken_file_gets_one_line(spoil, message, claims, save, stream):
    path = save(spoil(claims))
    for read in (read_table, stream):
        with pytest.raises(QsiftError, match=message) as caught:
            read(path)
        assert "claims.csv" in str(caught.value)
        assert str(caught.value).isprintable()
        assert "no" not in for_the_record(caught.value).split('"')  # a cell of the open quote's row


def test_surprises_far_below_the_first_rows(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    rows = [f"{i}.5,{i},é" for i in range(3000)]
    rows[2500] = '"2,500.5",2.5e3,"é,\né"\n   '
    table = read_table(save("a,b,c\n" + "\n".join(rows)))
    np.testing.assert_array_equal(table[["a", "b"]], np.arange(3000)[:, None] + [0.5, 0])
    with pytest.raises(QsiftError, match="Set encoding"):
        read_table(save(("a,b\n" + "1,x\n" * 1000 + "2,é\n").encode("cp1252")))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_limits_are_checked_before_rows_are_read(pack, claims, save, monkeypatch):
    with pytest.raises(QsiftError, match="10,001 columns"):
        read_table(save(pack(b"x," * 10_000 + b"x\n")))
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    monkeypatch.delattr(delimited.DelimitedFile, "read")
    with pytest.raises(QsiftError, match="1,801 rows or more, of 5 values, and the limit is 1,000"):
        read_table(save(pack(text(pd.concat([claims] * 30)).encode())))


def test_sheets_and_bad_options(claims, save):
    assert read_table(save(workbook(claims)), sheet="cover").iloc[0, 1] == "Claims of 2024"
    with pytest.raises(QsiftError, match=r'no sheet "May".*"Cover", "Claims"'):
        read_table(save(workbook(claims)), sheet="May")
    with pytest.raises(QsiftError, match="encoding='klingon'"):
        read_table(save(claims), encoding="klingon")
    with pytest.raises(QsiftError, match="there is no file"):
        read_table("nowhere.csv")


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=30),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_every_float_survives_exactly(tmp_path_factory, numbers, dialect):
    frame = pd.DataFrame({"x": numbers, "y": 0.5})
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    frame.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    assert read_table(path)["x"].tolist() == numbers


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["{}/{}/{} {}:{:02}:{:02}.{}", "{:02}.{:02}.{} {:02}:{:02}:{:02}.{}"]),
    st.booleans(),
    st.sampled_from([None, "30/02/2024", "02/30/2024", "13/13/2024", "1/1/2024 24:61"]),
)
def test_numeric_dates_are_exact_and_impossible_ones_are_none(moments, layout, day_first, impossible):
    moments = [moment.replace(microsecond=moment.microsecond // 10**5 * 10**5) for moment in moments]
    days = [(m.day, m.month, m.year) if day_first else (m.month, m.day, m.year) for m in moments]
    clocks = [(m.hour, m.minute, m.second, m.microsecond // 10**5) for m in moments]
    cells = [layout.format(*day, *clock) for day, clock in zip(days, clocks, strict=True)]
    found = Dates(pd.Series([*cells, impossible], dtype="str")).read(day_first, day_first)
    assert found.tolist() == [*moments, None]
