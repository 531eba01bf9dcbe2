import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from qsift.data.store.cache import load_dataset
from qsift.data.tables.encode import fit_encoder
from qsift.data.tables.screening import identifier_reason
from qsift.errors import QsiftError, for_the_record
from qsift.jobs.labelling import UNLABELLED, LabelReader
from qsift.models.target import Target

FRAUD = np.arange(60) % 4 == 1


@pytest.mark.parametrize(
    ("normal", "positive", "setting"),
    [
        (0, 1, None),
        (0.0, 1.0, None),
        (1, 2, None),
        (-1, 1, None),
        (False, True, None),
        ("N", "Y", None),
        ("Not Fraud", "Fraud", None),
        ("paid", "fraudulent", None),
        ("legitimate", "Betrüger", None),
        ("faultless", "scratched", None),
        (1, -1, -1),
        (1, 0, 0),
        ("no", "yes", True),
        ("A", "B", " b"),
    ],
)
def test_labels(normal, positive, setting, claims, load):
    dataset = load(claims.assign(Fraud=np.where(FRAUD, positive, normal)), label=" fraud", positive=setting)
    np.testing.assert_array_equal(dataset.labels, FRAUD)
    assert dataset.positive == f"Fraud = {positive}".removesuffix(".0")
    assert dataset.prevalence is None and dataset.report["prevalence"] == 0.25


def test_case_and_spaces_do_not_split_a_class(claims, load):
    claims.loc[[1, 2], "Fraud"] = [" YES ", "No"]
    np.testing.assert_array_equal(load(claims).labels, FRAUD)


def test_everything_but_the_normal_class(claims, load):
    dataset = load(claims.assign(Fraud=["ok", "stolen", "forged", "lost"] * 15), negative="OK")
    assert (dataset.labels.sum(), dataset.positive, dataset.notes) == (45, "Fraud other than ok", ())


def test_several_positive_classes(claims, load):
    dataset = load(claims.assign(Fraud=["ok", "stolen", "ok", "forged"] * 15), positive=["stolen", "forged"])
    assert (dataset.labels.sum(), dataset.positive) == (30, "Fraud = stolen or forged")


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (np.where(FRAUD, "B", "A"), {}, r'"A" \(45\), "B" \(15\).*dataset.positive="B"'),
        (np.where(FRAUD, -1, 1), {}, "dataset.positive"),
        (np.where(FRAUD, "F", "G"), {}, "dataset.positive"),
        (np.arange(60) % 3, {}, "dataset.positive"),
        ("no", {}, 'only the class "no"'),
        (None, {}, "no values"),
        (FRAUD, {"positive": "maybe"}, 'no row has the class "maybe"'),
        (
            FRAUD,
            {"label": "Fraude"},
            'dataset.label: no column "Fraude" in "claims.csv". Did you mean "Fraud"',
        ),
        (FRAUD, {"negative": [True, False]}, "leaves no positive rows"),
        (FRAUD, {"drop": ["agee"]}, 'dataset.drop: no column "agee"'),
        (FRAUD, {"label": None, "positive": 1}, "dataset.label is not"),
        (FRAUD, {"drop": ["filed", "amount", "age", "région"]}, "no column of .* is left"),
        (FRAUD, {"split": {"time_column": "région"}}, "not dates or numbers"),
        (FRAUD, {"path": "nowhere.csv"}, "dataset.path: there is no file"),
    ],
)
def test_refusals(labels, settings, message, claims, load):
    with pytest.raises(QsiftError, match=message):
        load(claims.assign(Fraud=labels), **settings)


@pytest.mark.parametrize(
    ("group", "settings", "message"),
    [
        ("table", {}, "dataset.path"),
        ("creditcard", {"positive": 1, "negative": 0}, "set one to null"),
        ("mnist", {"size": 65}, "4096 pixels"),
        ("creditcard", {"split": {"method": "time"}}, "needs dataset.split.time_column"),
        ("creditcard", {"split": {"method": "stratified", "group_column": "V1"}}, "would ignore"),
        ("creditcard", {"split": {"test": 0.8}}, "to train on"),
    ],
)
def test_bad_settings(group, settings, message, configure):
    with pytest.raises(ValidationError, match=message):
        configure(group, **settings)


@pytest.mark.parametrize(
    "settings", [{"label": "région"}, {"label": "région", "positive": "Bern"}, {"split": {"time_column": "région"}}]
)
def test_a_refusal_shows_values_that_a_run_does_not_record(settings, claims, load):
    with pytest.raises(QsiftError, match=r"Zürich|Genève|Gallen") as caught:
        load(claims, **settings)
    assert not any(city in for_the_record(caught.value) for city in claims["région"])


def test_unlabelled_rows_are_dropped_aloud(claims, load):
    claims.loc[[0, 2], "Fraud"] = ["", "?"]
    dataset = load(claims)
    assert dataset.features["amount"].tolist() == claims["amount"].drop([0, 2]).tolist()
    assert dataset.notes == ("Rows without a label dropped: 2.",)
    assert dataset.source_rows.tolist() == [1, *range(3, 60)]


@pytest.mark.parametrize(
    ("classes", "settings", "rows"),
    [
        (["dos", "None", "probe"], {"positive": ["dos"]}, 60),
        (["fraud", "None", "None"], {}, 60),
        (["dos", "-", "-"], {"negative": ["-"]}, 60),
        (["fraud", "None", "legitimate"], {}, 40),
        (["1", "None", "0"], {}, 40),
    ],
)
def test_a_class_may_be_spelt_like_a_gap(classes, settings, rows, claims, load):
    labels = pd.Series(classes * 20)
    dataset = load(claims.assign(Fraud=labels), **settings)
    assert (len(dataset.labels), dataset.labels.sum()) == (rows, 20)
    target = Target("Fraud", [] if "negative" in settings else classes[:1], settings.get("negative", []))
    sides = LabelReader(target, (), labels).sides(labels)
    assert sides[sides != UNLABELLED].tolist() == dataset.labels.tolist()


def test_a_repeated_header_is_no_row_but_keeps_its_number(claims, load):
    dataset = load(claims[:20].to_csv(index=False) + claims[20:].to_csv(index=False))
    pd.testing.assert_frame_equal(dataset.features, load(claims).features)
    assert dataset.source_rows.tolist() == [*range(20), *range(21, 61)]


def test_a_nameless_column_is_a_row_number_only_if_it_counts():
    rng = np.random.default_rng(0)
    assert identifier_reason("column0", pd.Series(rng.permutation(np.r_[:300, :100]))) == "row number"
    for measure in (rng.integers(18, 80, 400), rng.integers(0, 100, 400), np.arange(400) % 24):
        assert identifier_reason("column0", pd.Series(measure)) is None


def test_a_table_without_labels(claims, load):
    dataset = load(claims, label=None)
    assert dataset.labels is dataset.prevalence is dataset.positive is None
    assert dataset.notes == ('"Fraud" is used as a feature; if it is the label, set dataset.label.',)


def test_a_file_sorted_by_label_loses_its_row_numbers(claims, load):
    rows = claims.sort_values("Fraud").reset_index(drop=True).assign(policy=[f"P{i}" for i in range(60)], tax=7)
    dataset = load(rows.to_csv(), drop=["age"])
    assert list(dataset.features) == ["filed", "amount", "région"]
    assert dataset.feature_ids == (1, 2, 4)
    assert [note.split(" (")[0] for note in dataset.notes] == [
        'Left out as row number: "column0"',
        'Left out as identifier or free text: "policy"',
        'Left out as constant: "tax".',
    ]
    kept = load(rows.to_csv(), keep=["column0"])
    assert kept.report["giveaways"] == {"column0": 1.0}


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "identifies"),
    [
        ("n", RNG.permutation(500) + 1000, True),
        ("case", np.sort(RNG.choice(10**5, 500, replace=False)), True),
        ("account", RNG.integers(10**8, 10**9, 500), True),
        ("PolicyNumber", RNG.choice(10**5, 500, replace=False), True),
        ("customerID", RNG.integers(0, 50, 500), True),
        ("Index", np.r_[1:401, 1:101], True),
        ("n", np.r_[0:250, 0:250], True),
        ("Index", RNG.permutation(np.r_[1:401, 1:101]), True),
        ("minute", np.arange(500) % 60, False),
        ("Time", np.sort(RNG.integers(0, 172_000, 500)).astype(float), False),
        ("signup_ts", RNG.integers(16 * 10**8, 17 * 10**8, 500), False),
        ("premium", RNG.integers(0, 10**7, 500), False),
        ("V1", np.sort(RNG.normal(size=500)), False),
        ("product_id", RNG.integers(0, 5, 500), False),
        ("number_of_claims", RNG.integers(0, 100, 500), False),
        ("paid", RNG.integers(0, 10**4, 500), False),
        ("merchant", [f"m{i % 100}" for i in range(500)], False),
    ],
)
def test_identifiers(name, values, identifies):
    assert bool(identifier_reason(name, pd.Series(values))) == identifies


def test_a_column_that_gives_the_label_away_is_named(claims, load):
    rng = np.random.default_rng(0)
    rows = claims.assign(
        loss=rng.random(60) - 2 * FRAUD,
        outcome=np.where(FRAUD, "court", "paid"),
        code=np.where(FRAUD, 2, rng.choice([1, 3], 60)),
        reviewed=np.where(FRAUD, 1, np.nan),
    )
    dataset = load(rows)
    assert list(dataset.report["giveaways"]) == ["loss", "outcome", "code", "reviewed"]
    assert dataset.notes[0].startswith('"loss" alone all but gives the label away')


@pytest.mark.parametrize("tick", ["1", "0", "TRUE", "2,5"])
def test_one_number_and_blanks_still_tell_rows_apart(tick, claims, load):
    claims["ticked"] = np.where(np.arange(60) % 3, "", tick)
    dataset = load(claims)
    encoder, matrix = fit_encoder(dataset.features)
    assert len(set(matrix[:, -1])) == 2
    np.testing.assert_array_equal(encoder.transform(claims), matrix)


def test_the_report_describes_every_column_and_holds_no_row(claims, load):
    claims.loc[[3, 4], "amount"] = [np.nan, np.inf]
    report = load(claims, drop=["age"]).report
    assert (report["rows"], report["positive_rows"], report["prevalence"]) == (60, 15, 0.25)
    assert [(column["type"], column["treatment"]) for column in report["columns"]] == [
        ("date", "used by hour and weekday"),
        (
            "number",
            "used as a number; gaps are imputed; infinities are put beyond the training range",
        ),
        ("number", "left out: in dataset.drop"),
        ("text", "used, one number per category"),
        ("text", "label"),
    ]
    stored = json.dumps(report, allow_nan=False)
    assert not any(str(value) in stored for value in [claims["amount"][0], "Gallen", "2024"])


def test_odd_names_stay_text(claims, load):
    names = ["${x}", "a/b", '=1+"1"', "<script>'", "Fraud"]
    assert list(load(claims.set_axis(names, axis=1)).features) == names[:4]


def test_the_bundled_card_sample(configure):
    dataset = load_dataset(configure("creditcard"))
    assert (dataset.features.shape, dataset.labels.sum()) == ((15_492, 29), 492)
    assert dataset.prevalence == 492 / 284_807
    assert dataset.feature_ids == tuple(range(1, 30))
    assert dataset.notes == load_dataset(configure("creditcard", drop=[])).notes == ()
