"""A row's values, and so its score, depend on that row alone."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsift.data.tables.columns import Column
from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.data.tables.problems import Problem, refuse_if_many
from qsift.data.tables.schema import Conventions, Schema
from qsift.errors import QsiftError, for_the_record

CODES = ["1.10", "2.5", "007", "north", "o'clock"]
TRAINING = pd.DataFrame(
    {
        "filed": pd.date_range("2024-01-01", periods=100),
        "amount": np.linspace(1, 900, 100),
        "kg": np.linspace(1, 9, 100),
        "code": pd.Categorical(np.repeat(CODES, [10, 15, 20, 25, 30])),
    }
)
FITTED = fit_encoder(TRAINING)[0]

NUMBERS = st.sampled_from(
    [
        *["12", "2.753", "2,753", "2.75", "2,75", "1.234,5", "1,234.5", "1.234.567", " 7 ", "1e3", "$5", "(3)"],
        *["inf", "nan", "-nan", "0x1F", "true", "", "?", "oops", "2024-01-01", 2.753, 12, None, Decimal("2.753")],
    ]
)
DATES = st.sampled_from(
    [
        *["01/02/2024", "13/02/2024", "02/13/2024", "1/2/70", "7/7/2017 3:30 PM", "05.02.2024", "5 Feb 2024"],
        *["2024-02-05", "2024-02-05T10", "2024-02-05 10:00:00.5", "2024-02-05T10:00+02:00", "2024-02-30", "2024"],
        *["45327", "", "oops", 45327.5, None, pd.Timestamp("2024-02-05")],
    ]
)
WORDS = st.sampled_from([*CODES, "1.1", "NORTH", "'north'", "new", "", None, 1.1, 7, 7.0, True])
ROWS = st.lists(st.tuples(DATES, NUMBERS, NUMBERS, WORDS), min_size=1, max_size=4)
WRITINGS = st.fixed_dictionaries(
    {
        "decimal": st.sampled_from(".,"),
        "has_thousands": st.booleans(),
        "day_first": st.sampled_from([None, True, False]),
    }
)


def trained_on(**writing):
    return FITTED.with_schema(Schema(tuple(replace(column, **writing) for column in FITTED.schema.columns)))


def outcomes(encoder, frame):
    matrix, problems = encoder.encode(frame)
    return [problems[row][:2] if row in problems else matrix[row].tolist() for row in range(len(frame))]


def read(column, cells):
    """Return each cell's value, or its problem in words."""
    typed = Schema((column,)).apply(pd.DataFrame({column.name: cells}), {})
    return [typed.problems[row].describe() if row in typed.problems else x for row, x in enumerate(typed.numbers[:, 0])]


@settings(max_examples=40)
@given(ROWS, WRITINGS, st.one_of(DATES, NUMBERS, st.just("2.1.10")), st.randoms(use_true_random=False))
def test_a_row_is_the_same_alone_in_any_batch_in_any_order_and_beside_any_column(rows, writing, unused, random):
    encoder = trained_on(**writing)
    alone = [outcomes(encoder, pd.DataFrame([row], columns=FITTED.names))[0] for row in rows]
    order = random.choices(range(len(rows)), k=20)
    batch = pd.DataFrame([rows[i] for i in order], columns=FITTED.names).assign(unused=unused)
    assert outcomes(encoder, batch.iloc[:, ::-1]) == [alone[i] for i in order]


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.integers(0, 365), st.integers(-(10**7), 10**7), st.integers(1000, 9000), st.sampled_from(CODES)),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(".,"),
    st.booleans(),
)
def test_a_row_is_the_same_in_every_file_format(tmp_path_factory, stream, rows, decimal, day_first):
    frame = pd.DataFrame(rows, columns=FITTED.names)
    exact = frame[["amount", "kg"]].map(lambda whole: Decimal(whole).scaleb(-3))
    serials = frame["filed"] + 45292
    frame = frame.assign(filed=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["filed"], "D"), **exact.astype(float))
    as_trained = {"sep": ";", "decimal": decimal, "date_format": "%d/%m/%Y" if day_first else "%m/%d/%Y"}
    writers = {
        "a.csv": lambda path: frame.to_csv(path, index=False, **as_trained),
        "serials.csv": lambda path: frame.assign(filed=serials).to_csv(path, index=False, decimal=decimal),
        "a.parquet": frame.to_parquet,
        "decimal.parquet": frame.assign(**exact).to_parquet,
        "a.xlsx": lambda path: frame.to_excel(path, index=False),
        "serials.xlsx": lambda path: frame.assign(filed=serials).to_excel(path, index=False),
        "a.jsonl": lambda path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    }
    encoder = trained_on(decimal=decimal, has_thousands=True, day_first=day_first)
    for name, write in writers.items():
        write(path := tmp_path_factory.getbasetemp() / name)
        np.testing.assert_array_equal(encoder.transform(*stream(path, encoder.names)), FITTED.transform(frame), name)


def test_another_decimal_mark_is_read_only_where_the_value_makes_it_certain():
    cells = ["2,753", "2.75", "1,234.5", "1.234,5", "2.753"]
    *certain, unclear = read(Column("kg", "number", decimal=","), cells)
    assert certain == [2.753, 2.75, 1234.5, 1234.5]
    assert unclear.startswith('column "kg": "2.753" has a mark') and "read.decimal=point" in unclear
    assert read(Column("kg", "number", decimal=",", has_thousands=True), cells)[-1] == 2753


def test_a_row_that_shows_the_other_mark_casts_doubt_on_its_own_cells_alone():
    rows = pd.DataFrame({"filed": "2024-01-01", "amount": ["402.27", "402,27"], "kg": "2.753", "code": "north"})
    matrix, problems = trained_on(decimal=",", has_thousands=True).encode(rows)
    assert (list(problems), problems[0].column, matrix[1, 2]) == ([0], "kg", 2753)


@pytest.mark.parametrize(
    ("day_first", "expected"),
    [
        (True, ["2024-02-01", "2024-02-13", None, "2024-02-01", "2024-07-07"]),
        (False, ["2024-01-02", None, "2024-02-13", "2024-02-01", "2024-07-07"]),
        (None, [None, "2024-02-13", "2024-02-13", "2024-02-01", "2024-07-07"]),
    ],
)
def test_dates_follow_the_training_order_or_are_certain(day_first, expected):
    cells = ["01/02/2024", "13/02/2024", "02/13/2024", "01.02.2024", "7/7/24"]
    for found, day in zip(read(Column("filed", "date", day_first=day_first), cells), expected, strict=True):
        assert "read.day_first" in found if day is None else found == np.datetime64(day).astype(int)


def test_the_users_word_overrules_training():
    schema = FITTED.schema.overruled(Conventions(",", False, ("-999",)))
    assert read(schema.columns[0], ["01.02.1970"]) == [1]
    assert read(replace(schema.columns[1], may_be_missing=True), ["1.234", "-999"]) == pytest.approx(
        [1234, np.nan], nan_ok=True
    )


def test_a_code_survives_being_read_as_a_number():
    encoder = FITTED.select(["code"])
    as_numbers, as_text = (pd.DataFrame({"code": cells}) for cells in ([1.1, 2.5, 7], ["1.10", "2.5", "007"]))
    np.testing.assert_allclose(encoder.transform(as_numbers), -np.log([[0.1], [0.15], [0.2]]))
    np.testing.assert_array_equal(encoder.transform(as_text), encoder.transform(as_numbers))
    both, _ = fit_encoder(pd.DataFrame({"code": pd.Categorical(["1.1", "1.10"] * 5)}))
    with pytest.raises(QsiftError, match=r"row 1.*Send it as text"):
        both.transform(as_numbers)


def test_the_schema_is_stored_with_the_encoder():
    encoder = trained_on(decimal=",", day_first=True, missing=("-999",), strays=(5,))
    assert TableEncoder.from_state(encoder.to_state()).schema == encoder.schema


@pytest.mark.parametrize(("most", "rows"), [(0, 1), (1, 3), (10, 100), (50, 1000)])
def test_many_unusable_rows_stop_the_scoring_without_recording_a_value(most, rows):
    first = 1, Problem("is not a number.", "amount", "CH93 0076")
    refuse_if_many(most, rows, first)
    with pytest.raises(QsiftError, match='column "amount", row 1: "CH93 0076"') as caught:
        refuse_if_many(most + 1, rows, first)
    assert "CH93" not in for_the_record(caught.value)
