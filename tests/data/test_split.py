import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsift.config.dataset import SplitConfig
from qsift.data.dataset import Dataset
from qsift.data.groups import duplicate_groups
from qsift.data.split import split_dataset
from qsift.data.tables.encode import fit_encoder
from qsift.errors import QsiftError

SEEDS = st.integers(0, 2**32 - 1)


def settings(**overrides):
    return SplitConfig(**{"method": "auto", "validation": 0.2, "test": 0.2, "seed": None} | overrides)


def parts(split):
    return split.train, split.validation, split.test


def made_up(seed, rows=400, grouped=False):
    """Rows with duplicates, some of them with opposite labels, and with times and customers."""
    rng = np.random.default_rng(seed)
    features = pd.DataFrame({"x": rng.normal(size=rows), "shop": rng.choice(list("abcdef"), rows)})
    features.loc[rng.random(rows) < 0.02, "x"] = np.nan
    source = np.where(rng.random(rows) < 0.1, rng.integers(0, rows, rows), np.arange(rows))
    return Dataset(
        features.iloc[source].reset_index(drop=True),
        rng.random(rows) < 0.2,
        times=rng.integers(0, 100, rows)[source],
        groups=rng.integers(0, rows // 2, rows) if grouped else None,
    )


@given(SEEDS, st.sampled_from([{}, {"group_column": "customer"}]))
def test_every_row_is_used_once_and_no_duplicate_or_group_straddles(seed, columns):
    dataset = made_up(seed, grouped=bool(columns))
    split = split_dataset(dataset, settings(**columns), seed)
    np.testing.assert_array_equal(np.sort(np.concatenate(parts(split))), np.arange(400))
    # Rows with a gap are equal by chance.
    rows = np.array([f"{x} {shop}" if x == x else row for row, (x, shop) in enumerate(dataset.features.to_numpy())])
    for identity in [rows, split.groups, *([dataset.groups] if columns else [])]:
        assert not any(set(identity[a]) & set(identity[b]) for a, b in combinations(parts(split), 2))


@given(SEEDS)
def test_a_time_split_never_trains_on_the_future(seed):
    dataset = made_up(seed)
    train, validation, test = (
        dataset.times[rows] for rows in parts(split_dataset(dataset, settings(time_column="t"), 0))
    )
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert (len(validation), len(test)) == pytest.approx((80, 80), abs=8)


@given(SEEDS, st.booleans())
def test_test_rows_never_influence_what_is_fitted(seed, supervised):
    dataset = made_up(seed)
    split = split_dataset(dataset, settings(), seed)

    def fitted(features, labels):
        encoder, matrix = fit_encoder(
            features.iloc[split.train], labels[split.train] if supervised else None, seed, ["x"]
        )
        together = encoder.transform(features)[split.validation]
        np.testing.assert_array_equal(together, encoder.transform(features.iloc[split.validation]))
        return json.dumps([encoder.to_state(), matrix, together], default=np.ndarray.tolist)

    features, labels = dataset.features.copy(), dataset.labels.copy()
    features.loc[split.test] = [1e12, "new"]
    labels[split.test] ^= True
    assert fitted(features, labels) == fitted(dataset.features, dataset.labels)


@given(SEEDS, st.integers(6, 200))
def test_each_class_is_split_by_the_shares(seed, positives):
    dataset = Dataset(pd.DataFrame({"x": np.arange(1000)}), np.arange(1000) < positives)
    split = split_dataset(dataset, settings(validation=0.1, test=0.3), seed)
    for rows, share in ((split.validation, 0.1), (split.test, 0.3)):
        assert dataset.labels[rows].sum() == pytest.approx(max(2, share * positives), abs=0.51)
        assert (~dataset.labels[rows]).sum() == pytest.approx(share * (1000 - positives), abs=0.51)


def test_the_seed_is_the_runs_unless_the_split_has_its_own():
    def test_rows(own, run):
        return split_dataset(made_up(0), settings(seed=own), run).test.tolist()

    assert test_rows(None, 0) == test_rows(0, 1) != test_rows(None, 1)


def test_a_files_own_test_part_stays_whole():
    x = np.arange(100.0)
    x[0] = 99
    dataset = Dataset(pd.DataFrame({"x": x}), np.arange(100) % 2 == 0, held_out=np.arange(100) >= 81)
    split = split_dataset(dataset, settings(method="official", validation=0.25), 0)
    assert split.test.tolist() == list(range(81, 100))
    assert sorted([*split.train, *split.validation]) == list(range(1, 81))  # without the copy of a test row
    assert len(split.validation) == 20


def test_a_random_split_of_dated_rows_says_so_unless_it_was_asked_for():
    rows = pd.DataFrame({"paid": pd.date_range("2025-01-01", periods=50), "x": np.arange(50.0)})
    assert '"paid" holds dates' in split_dataset(Dataset(rows), settings(method="auto"), 0).describe()
    assert "dates" not in split_dataset(Dataset(rows), settings(method="stratified"), 0).describe()
    assert "dates" not in split_dataset(Dataset(rows[["x"]]), settings(method="auto"), 0).describe()


@given(SEEDS)
def test_copies_do_not_chain_most_groups_into_one(seed):
    x, branches = np.arange(1200.0), np.arange(1200) // 20
    x[20::20] = x[19:-1:20]  # Each branch's first row copies the last one of the branch before.
    dataset = Dataset(pd.DataFrame({"x": x, "y": -x}), np.arange(1200) % 20 == 5, groups=branches)
    split = split_dataset(dataset, settings(group_column="branch"), seed)
    assert list(map(len, parts(split))) == pytest.approx([720, 240, 240], rel=0.15)
    for identity in (x, branches):
        assert not any(set(identity[a]) & set(identity[b]) for a, b in combinations(parts(split), 2))


@given(SEEDS, st.sampled_from([300, 600, 900]))
def test_a_giant_group_trains_and_shares_that_it_spoils_are_said(seed, size):
    groups = np.where(np.arange(1000) < size, 0, np.arange(1000))
    dataset = Dataset(pd.DataFrame({"x": np.arange(1000)}), np.arange(1000) % 4 == 0, groups=groups)
    split = split_dataset(dataset, settings(group_column="shop"), seed)
    held_out = min(200, (1000 - size) / 2)
    assert 0 in split.train and [len(split.validation), len(split.test)] == pytest.approx([held_out] * 2, abs=3)
    assert ("far from the shares" in split.describe()) == (size == 900)


@pytest.mark.parametrize("copies", [1, 5, 30])
def test_a_row_whose_copies_are_much_of_the_positive_class_is_said(copies):
    x = np.random.default_rng(0).normal(size=(5000, 2))
    x[:copies] = x[0]
    split = split_dataset(Dataset(pd.DataFrame(x), np.arange(5000) < 50), settings(), 0)
    assert ("30 of the 50 positive rows are copies" in split.describe()) == (copies == 30)
    assert ("WARNING" in split.describe()) == (copies == 30)


def test_unlabelled_rows():
    split = split_dataset(Dataset(pd.DataFrame({"x": np.arange(100)})), settings(), 0)
    assert list(map(len, parts(split))) == [60, 20, 20]


@pytest.mark.parametrize(
    ("x", "positives", "overrides", "message"),
    [
        (np.arange(100), 3, {}, "too few positive rows to split: claims has 3"),
        (np.arange(100) // 15, 30, {}, "only 7 such sets"),
        (np.arange(100), 30, {"time_column": "t"}, "time split leaves no positive rows for validation"),
        (np.arange(100), 30, {"method": "official"}, "no training and test parts"),
        (np.arange(100), 30, {"train_rows": 70}, "leaves none of the 70 normal rows"),
    ],
)
def test_refusals(x, positives, overrides, message):
    dataset = Dataset(pd.DataFrame({"x": x}), np.arange(100) < positives, times=x, name="claims")
    with pytest.raises(QsiftError, match=message):
        split_dataset(dataset, settings(**overrides), 0)


@given(
    st.lists(
        st.lists(st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, np.nan, -np.nan, np.inf]), min_size=3, max_size=3),
        min_size=1,
    )
)
def test_duplicate_groups_match_pandas(rows):
    frame = pd.DataFrame(rows[:20])
    expected = frame.groupby([0, 1, 2], dropna=False, sort=False).ngroup()
    frame[3] = expected / 7  # No other row has this value, so equal rows are copies.
    np.testing.assert_array_equal(duplicate_groups(frame.to_numpy()), expected)
    np.testing.assert_array_equal(duplicate_groups(frame), expected)


def test_binary_rows_do_not_collide():
    rows = (np.arange(2**16)[:, None] >> np.arange(16)) & 1
    assert duplicate_groups(rows).max() == duplicate_groups(2.0 * rows - 1).max() == 2**16 - 1


def test_split_columns_come_from_the_file_and_are_no_plain_features(claims, load):
    claims["customer"] = [f"9{i // 2:018}" for i in range(60)]  # too long for a float
    by_group = load(claims, split={"group_column": "Customer"})
    assert by_group.groups.tolist() == [i // 2 for i in range(60)]
    assert "customer" not in by_group.features
    by_time = load(claims, split={"time_column": "filed"})
    split = split_dataset(by_time, settings(time_column="filed"), 0)
    assert claims["filed"][split.train].max() < claims["filed"][split.test].min()
    assert by_time.for_select == ("filed",)
    assert "filed" not in load(claims, label=None, split={"time_column": "filed"}).features


def test_a_time_split_cuts_at_dates_and_leaves_a_gap_for_late_labels(load):
    days = pd.date_range("2025-01-01", "2025-06-30 18:00", freq="6h")
    dataset = load(
        pd.DataFrame({"ts": days, "x": np.sin(range(len(days))), "Fraud": np.arange(len(days)) % 4 == 0}),
        split={"time_column": "ts"},
    )
    dated = {"time_column": "ts", "validation_from": "2025-05-01", "test_from": "2025-06-01"}
    assert split_dataset(dataset, settings(**dated, gap=7), 0).describe().splitlines()[1:] == [
        "training: 452 rows, 113 anomalous, 2025-01-01 to 2025-04-23",
        "validation: 96 rows, 24 anomalous, 2025-05-01 to 2025-05-24",
        "test: 120 rows, 30 anomalous, 2025-06-01 to 2025-06-30",
        "unused: 56 rows",
    ]
    train, validation, test = (
        days[rows] for rows in parts(split_dataset(dataset, settings(time_column="ts", gap=7), 0))
    )
    assert min(validation[0] - train[-1], test[0] - validation[-1]) > pd.Timedelta(days=7)
    assert len(validation) == len(test) == round(0.2 * len(days))
    for change, message in [
        ({"test_from": "01/06/2025"}, "such as 2025-05-01"),
        ({"gap": 40}, "leaves no .* validation"),
    ]:
        with pytest.raises(QsiftError, match=message):
            split_dataset(dataset, settings(**dated | change), 0)


def discrete(rng, rows):
    return pd.DataFrame((rng.random((rows, 5)) < 0.15) * 1)


def mostly_zero(rng, rows):
    return pd.DataFrame(rng.lognormal(size=(rows, 4)) * (rng.random((rows, 1)) < 0.3))


@pytest.mark.parametrize("make", [discrete, mostly_zero])
@given(seed=SEEDS)
def test_rows_that_are_equal_by_chance_are_shared_out_like_any_others(make, seed):
    rng = np.random.default_rng(seed)
    features = make(rng, 4000)
    split = split_dataset(Dataset(features, rng.random(4000) < 0.05), settings(), seed)
    assert [len(rows) for rows in parts(split)] == pytest.approx([2400, 800, 800], abs=10)
    zero = ~features.any(axis=1).to_numpy()
    assert [zero[rows].mean() for rows in parts(split)] == pytest.approx([zero.mean()] * 3, abs=0.08)


@given(SEEDS)
def test_copies_stay_together_among_rows_that_are_equal_by_chance(seed):
    features = mostly_zero(np.random.default_rng(seed), 1000)
    first, second = np.split(duplicate_groups(pd.concat([features, features])), 2)
    np.testing.assert_array_equal(first == second, features.any(axis=1))


def visits(rng, alike):
    who = rng.integers(0, 100, 1500)
    own = rng.normal(size=(100, 3))[who] if alike == "features" else 0
    labels = (rng.random(100) < 0.2)[who] if alike == "labels" else rng.random(1500) < 0.2
    return pd.DataFrame(own + rng.normal(0, 0.5, (1500, 3)), columns=list("abc")).assign(Fraud=labels * 1), who


@pytest.mark.parametrize("name", ["customer_id", "Account"])
@pytest.mark.parametrize(("alike", "drop"), [("features", False), ("labels", False), ("labels", True)])
def test_an_identifier_whose_rows_resemble_each_other_groups_them(load, name, alike, drop):
    frame, who = visits(np.random.default_rng(0), alike)
    dataset = load(frame.assign(**{name: who}), drop=[name] if drop else [])
    split = split_dataset(dataset, settings(), 0)
    assert list(dataset.features) == list("abc") and f'same "{name}"' in dataset.describe()
    assert split.method == "group" and not set(who[split.train]) & set(who[split.test])
    overruled = split_dataset(dataset, settings(method="stratified"), 0)
    assert set(who[overruled.train]) & set(who[overruled.test])


def test_another_repeating_identifier_is_a_category_for_select(load):
    frame, who = visits(np.random.default_rng(0), None)
    frame["merchant_id"] = who
    dataset = load(frame)
    assert dataset.groups is None and dataset.for_select == ("merchant_id",)
    encoder = dataset.for_raw_rows(fit_encoder(dataset.features, dataset.labels)[0])
    assert encoder.kinds[-1] == "text"
    np.testing.assert_allclose(encoder.transform(frame), encoder.transform(dataset.features))
