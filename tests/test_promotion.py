"""An alias moves on merit, and only then."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from qsift import load_model
from qsift.cli.arguments import parse
from qsift.cli.compose import Composer
from qsift.cli.tracked import job_config
from qsift.data.split import TRAIN
from qsift.data.store.cache import load_dataset
from qsift.evaluation.outcome import Outcome
from qsift.jobs.origin import split_rows
from qsift.jobs.promotion import challenge
from qsift.tracking.registry import register
from qsift.tracking.runs import Run

ON_MERIT = "register=merit alias=champion promote=if_better"


@pytest.fixture(scope="module")
def versions(module_store, cli, quick):
    """A weak model that was registered by hand, without tags, and the summary of a strong one that challenges it."""
    cli(f"{quick['select']} selection.exclude=[amount,hour] register=weak")
    module_store.create_registered_model("merit")
    module_store.create_model_version("merit", module_store.get_model_version("weak", "1").source)
    module_store.set_registered_model_alias("merit", "champion", "1")
    return cli(f"{quick['select']} {ON_MERIT} seed=1 dataset.drop=[channel]").out


def contest(line, champion, challenger):
    """Rule on two stored models, as a run with these settings would."""
    config = job_config("select", Composer(parse(line.split())).jobs()[0].settings)
    dataset = load_dataset(config.dataset)
    split, origin = split_rows(config, dataset)
    return challenge(champion, Outcome(replace(challenger, origin=origin), split=split), config, dataset), split


def test_the_champion_is_scored_afresh_on_rows_it_did_not_learn_from(versions):
    champion, challenger = (load_model(f"models:/merit/{number}") for number in (1, 2))
    assert "channel" in champion.columns and "now models:/merit@champion in place of version 1" in versions
    learnt = np.sum((champion.origin.parts == TRAIN) & (challenger.origin.parts == 1))
    assert f"{learnt} more were left out" in versions


def test_its_rows_are_recognised_in_another_file_and_the_true_reason_is_given(versions, quick, claims):
    weak, strong, rows = load_model("models:/merit/1"), load_model("models:/merit/2"), pd.read_csv(claims)
    rows[::-1].to_parquet("reversed.parquet")
    line = f"{quick['select']} dataset.path=reversed.parquet"
    ruling, split = contest(line, strong, weak)
    learnt = np.sum(strong.origin.parts[::-1][split.validation] == TRAIN)
    left_out = int(ruling.reason.splitlines()[1].split()[0])
    assert not ruling.is_better and learnt <= left_out < learnt + 0.25 * (len(split.validation) - learnt)

    assert "may flatter" in contest(line, replace(strong, fingerprints=None), weak)[0].reason
    rows.drop(columns="channel").to_csv("narrow.csv", index=False)
    ruling = contest(f"{quick['select']} dataset.path=narrow.csv", weak, strong)[0]
    assert not ruling.is_better and 'no column "channel"' in ruling.reason
    rows[weak.origin.parts == TRAIN].to_csv("learnt.csv", index=False)
    ruling = contest(f"{quick['select']} dataset.path=learnt.csv", weak, strong)[0]
    assert not ruling.is_better and "it learnt from" in ruling.reason


def test_two_machines_that_promote_at_once_take_turns(versions, module_store, monkeypatch):
    """Both beat the old champion. The better one is slow, and the worse one must still be judged against it."""
    monkeypatch.setattr("qsift.tracking.registry.load_model", lambda uri: uri)
    model_id = module_store.get_model_version("weak", "1").source.removeprefix("models:/")
    config, judging, faced = SimpleNamespace(model_name="race", alias="champion"), threading.Event(), []

    def promote(ruling):
        run = Run(module_store, module_store.create_run("0").info, "race")
        return register(run, model_id, Outcome(None), "", config, ruling)

    def better(holder):
        judging.set()
        while len(module_store.search_model_versions("name = 'race'")) < 3:
            pass
        threading.Event().wait(0.3)
        return True, ""

    def worse(holder):
        faced.append(holder)
        return holder.endswith("/1"), ""

    promote(None)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(promote, better)
        assert judging.wait(60)
        assert "stays on version 2" in pool.submit(promote, worse).result()
    assert "now models:/race@champion" in first.result() and faced == ["models:/race/2"]
    assert str(module_store.get_model_version_by_alias("race", "champion").version) == "2"
