import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from qsift.data.tables.encode import TableEncoder, fit_encoder
from qsift.errors import QsiftError


def test_numbers_stay_as_they_are(claims):
    claims.loc[0, "amount"] = 1e12
    encoder, matrix = fit_encoder(claims)
    assert encoder.kinds == ("date", "number", "number", "text", "text")
    np.testing.assert_array_equal(matrix[:, 1:3], claims[["amount", "age"]])


def test_raw_columns_give_the_typed_numbers(claims, load):
    claims["zone"] = ["012", "007", "north", "012"] * 15
    dataset = load(claims.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y"), read={"text": "zone"})
    encoder = dataset.for_raw_rows(fit_encoder(dataset.features, dataset.labels)[0])
    typed = pd.DataFrame(
        {
            "filed": [pd.Timestamp("2024-02-01")],
            "amount": 1234.0,
            "age": 30,
            "région": "Zürich",
            "zone": "007",
        }
    )
    raw = pd.DataFrame(
        {
            "ZONE": [7],
            "extra": "x",
            " Re\u0301gion": " zürich",
            "Age ": "30",
            "amount": "1.234,0",
            "filed": "01/02/2024",
        }
    )
    np.testing.assert_array_equal(encoder.transform(raw), encoder.transform(typed))
    assert encoder.transform(raw)[0, 4] != encoder.transform(raw.assign(ZONE=8))[0, 4]
    mixed = pd.concat([raw, raw]).assign(amount=np.array([1.234, "1,5"], dtype=object))
    assert encoder.transform(mixed)[:, 1].tolist() == [1.234, 1.5]


def test_notebook_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3] * 5, "Int64"),
            "flag": pd.array([True, False, None] * 5, "boolean"),
            "code": pd.Categorical([10, 20, 20] * 5),
            "wait": pd.to_timedelta([1, 2, 3] * 5, "min"),
            "when": pd.to_datetime(["1970-01-02 01:00+01:00"] * 15),
            "day": [pd.Timestamp("1970-01-03").date()] * 15,
            "arrow": pd.array([1.5, 2.5, None] * 5, "float64[pyarrow]"),
        }
    )
    encoder, matrix = fit_encoder(frame)
    np.testing.assert_allclose(matrix[1], [2, 0, np.log(1.5), 120, 0, 0, 2.5])
    np.testing.assert_array_equal(encoder.transform(frame), matrix)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("amount", np.nan, 'column "amount", row 4: the value is missing'),
        ("amount", "?", 'column "amount", row 4: the value is missing'),
        ("région", None, 'column "région", row 4: the value is missing'),
        ("filed", None, 'column "filed", row 4: the value is missing'),
        ("amount", "12,5x", 'column "amount", row 4: "12,5x" is not a number'),
        ("filed", "2024-02-30", 'column "filed", row 4: "2024-02-30" is not a date'),
    ],
)
def test_an_unusable_value_is_named_with_its_row(column, value, message, claims):
    encoder, _ = fit_encoder(claims)
    rows = claims.astype({column: object})
    rows.loc[3, column] = value
    for frame in (rows, rows.infer_objects(), rows.iloc[2:]):
        with pytest.raises(QsiftError, match=message):
            encoder.transform(frame)


def test_a_missing_column_is_named_and_never_stood_in_for(claims):
    with pytest.raises(QsiftError, match=r'no column "amount".*Did you mean "amounts"'):
        fit_encoder(claims)[0].transform(claims.rename(columns={"amount": "amounts"}))
    with pytest.raises(QsiftError, match='no column "Prob"'):
        fit_encoder(pd.DataFrame({"PROB": [1], "Prob": [2]}))[0].transform(pd.DataFrame({"PROB": [1]}))


def test_gaps_are_imputed_only_where_they_may_be():
    encoder, matrix = fit_encoder(pd.DataFrame({"a": [1, np.nan, 2, 9], "b": [1.0, 2, 4, 9]}), may_be_missing=["b"])
    assert matrix[1, 0] == 2
    assert encoder.transform(pd.DataFrame({"a": [None], "b": ["NA"]})).tolist() == [[2, 3]]


def test_infinities_lie_beyond_the_training_range():
    encoder, matrix = fit_encoder(pd.DataFrame({"a": [1, np.inf, 3], "none": np.nan, "huge": [-1e308, 0, 1e308]}))
    assert matrix[:, 0].tolist() == [1, 6, 3]
    row = encoder.transform(np.array([[-np.inf, np.nan, np.inf]]))
    assert row[0, 0] == -2
    assert np.isfinite(row).all()


def test_words_read_as_missing_in_training_are_accepted_later():
    frame = pd.DataFrame({"a": [*map(str, range(40)), "LOHARU"]})
    with pytest.warns(UserWarning, match="read as missing"):
        encoder, matrix = fit_encoder(frame)
    np.testing.assert_array_equal(encoder.transform(frame), matrix)
    with pytest.raises(QsiftError, match="not a number"):
        encoder.transform(pd.DataFrame({"a": ["other"]}))


def test_target_encoding_finds_a_signal_and_invents_none():
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.3
    frame = pd.DataFrame({"noise": rng.integers(0, 400, 4000), "signal": rng.integers(0, 3, 4000) + 2 * labels})
    frame = frame.map("c{}".format)
    encoder, matrix = fit_encoder(frame, labels)
    assert abs(roc_auc_score(labels, matrix[:, 0]) - 0.5) < 0.04
    assert roc_auc_score(labels, encoder.transform(frame)[:, 0]) > 0.65  # the leak that folds prevent
    assert roc_auc_score(labels, matrix[:, 1]) > 0.9
    assert encoder.transform(pd.DataFrame({"noise": ["new"], "signal": "new"})).tolist() == [[labels.mean()] * 2]


def moments(rng, start, days, count):
    hours = rng.choice(24, count, p=np.r_[[0.1] * 5, [1] * 19] / 19.5)
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(24 * rng.integers(0, days, count) + hours, "h"))


@pytest.mark.parametrize("labelled", [False, True])
def test_a_date_counts_by_its_hour_and_weekday_however_late_it_is(labelled):
    rng = np.random.default_rng(0)
    when = moments(rng, "2024-01-01", 60, 5000)
    night = (when.dt.hour < 5).to_numpy()
    labels = rng.random(5000) < 0.02 + 0.5 * night + 0.1 * (when.dt.day_of_week == 6)
    encoder, matrix = fit_encoder(when.to_frame("when"), labels if labelled else None)
    assert roc_auc_score(night, matrix[:, 0]) > 0.99
    stored = TableEncoder.from_state(encoder.to_state())
    later = stored.transform((when + pd.Timedelta(weeks=200)).to_frame("when"))
    np.testing.assert_array_equal(later, encoder.transform(when.to_frame("when")))
    sunday, monday = stored.transform(pd.DataFrame({"when": ["2030-01-06 12:00", "2030-01-07 12:00"]}))[:, 0]
    assert sunday > monday if labelled else sunday == monday == 0


def test_a_few_days_of_dates_make_no_weekday_or_hour_rare():
    days = pd.DataFrame({"when": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04"] * 200)})
    later = pd.DataFrame({"when": pd.date_range("2024-03-01", periods=200, freq="5h")})
    assert not fit_encoder(days)[0].transform(later).any()


def test_a_year_of_birth_keeps_its_signal():
    rng = np.random.default_rng(0)
    born = moments(rng, "1950-01-01", 18_000, 5000)
    labels = rng.random(5000) < np.where(born.dt.year > 1990, 0.5, 0.05)
    assert roc_auc_score(labels, fit_encoder(born.to_frame("born"), labels)[1][:, 0]) > 0.75


@given(st.integers(0, 999))
def test_codes_become_risks_while_counts_and_ages_stay_numbers(seed):
    rng = np.random.default_rng(seed)
    trade, count, age = rng.integers(0, 10, 20_000), rng.poisson(1, 20_000), rng.integers(18, 80, 20_000)
    labels = rng.random(20_000) < 0.01 + 0.1 * (trade % 2) + 0.5 * (count > 4) + 0.0001 * (age - 45) ** 2
    frame = pd.DataFrame({"mcc": 5000 + 13 * trade, "count": count, "age": age, "noise": rng.integers(0, 300, 20_000)})
    encoder, matrix = fit_encoder(frame, labels)
    np.testing.assert_array_equal(matrix[:, 1:], frame.iloc[:, 1:])
    for rows in (frame, frame.astype(str)):
        assert roc_auc_score(trade % 2, TableEncoder.from_state(encoder.to_state()).transform(rows)[:, 0]) == 1


@pytest.mark.parametrize(("slope", "gap_risk", "side"), [(1, 0.8, 1), (-1, 0.8, -1), (1, 0.0, -1), (1, None, 0)])
def test_a_telling_gap_lies_beyond_the_values_that_share_its_risk(slope, gap_risk, side):
    rng = np.random.default_rng(0)
    values, gaps = rng.uniform(-1, 1, 3000), rng.random(3000) < 0.1
    risk = 0.3 + 0.25 * slope * values
    labels = rng.random(3000) < (risk if gap_risk is None else np.where(gaps, gap_risk, risk))
    matrix = fit_encoder(pd.DataFrame({"a": np.where(gaps, np.nan, values)}), labels)[1]
    (fill,) = set(matrix[gaps, 0])
    assert 1 < side * fill < 3 if side else abs(fill) < 0.1


def test_without_labels_rare_and_unseen_categories_stand_out():
    encoder, _ = fit_encoder(pd.DataFrame({"a": ["x"] * 89 + ["y"] * 10 + ["z"]}))
    rarity = encoder.transform(pd.DataFrame({"a": ["x", "y", "z", "new"]}))[:, 0]
    np.testing.assert_allclose(rarity, -np.log([0.89, 0.1, 0.01, 0.01]))


def test_state_restores_the_encoder_and_holds_no_values(claims):
    claims.loc[0, "région"] = "Alice Example"
    encoder, _ = fit_encoder(claims, claims["Fraud"] == "yes")
    state = encoder.to_state()
    stored = json.dumps(state, default=np.ndarray.tolist, ensure_ascii=False, allow_nan=False).lower()
    assert "zürich" not in stored
    assert len(state["columns"][3]["digests"]) == 3  # none for the one person
    chosen = TableEncoder.from_state(state).select(["région", "amount"])
    np.testing.assert_array_equal(chosen.transform(claims[["amount", "région"]]), encoder.transform(claims)[:, [3, 1]])
    assert encoder.transform(encoder.example()).shape == (1, 5)
    assert encoder.example().loc[0, "amount"] not in claims["amount"].tolist()


def test_the_state_is_the_same_for_other_extremes():
    values = np.random.default_rng(0).uniform(200, 800, 301)
    for gap in ([], [np.nan]):
        tables = [pd.DataFrame({"a": [*values, *ends, *gap]}) for ends in ([101.37, 977.12], [88.05, 1003.4])]
        assert fit_encoder(tables[0])[0].to_state() == fit_encoder(tables[1])[0].to_state()


def test_a_stored_state_keeps_its_meaning():
    column = {"name": "city", "kind": "text", "may_be_missing": False, "fill": 0.1}
    column |= {"digests": np.array([-7672293191505358873]), "numbers": np.array([0.7])}
    encoder = TableEncoder.from_state({"columns": [column], "conventions": {}})
    assert encoder.transform(pd.DataFrame({"city": ["New  York", "Bern"]})).tolist() == [[0.7], [0.1]]


def test_scoring_code_imports_no_reader():
    code = "import sys, qsift.data.tables.encode, qsift.data.images.encode\n"
    code += "print({'pydantic', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
