"""Running ``evaluate`` inside an MLflow run that is linked to the models it judges."""

import tempfile
from contextlib import closing
from pathlib import Path

from qsift.cli.compose import Composed
from qsift.cli.outputs import check_output, copy_results, publish
from qsift.cli.recorder import whereabouts
from qsift.cli.terminal import Terminal
from qsift.config.jobs import EvaluateConfig
from qsift.config.validate import validate
from qsift.data.store.sources import source_hash
from qsift.data.tables.source import reading
from qsift.errors import QsiftError
from qsift.jobs.evaluate import evaluate
from qsift.models.storage import MODEL_FOLDER, write_model
from qsift.tracking.links import link_evaluation
from qsift.tracking.loading import load_model, pinned_uri
from qsift.tracking.models import log_model, stored_input_types
from qsift.tracking.registry import check_registry, register
from qsift.tracking.runs import Place, start_run


def run_evaluation(job: Composed, place: Place, terminal: Terminal) -> dict[str, str]:
    """Run the job, log all of it, and return its summary."""
    asked = validate(EvaluateConfig, job.settings)
    uris = list(dict.fromkeys(map(pinned_uri, asked.model)))
    settings = job.settings | {"model": uris, "input": str(asked.input.absolute())}
    config = validate(EvaluateConfig, settings)
    with start_run(place, config.tracking, "evaluate", f"evaluate {', '.join(uris)} on {config.input.name}") as run:
        run.log_config(settings)
        if config.output:
            check_output(config.output, [config.input])
        if config.model_name:
            check_registry(run.client, config.model_name)
        models = {uri: load_model(uri) for uri in uris}
        if len({bool(model.columns) for model in models.values()}) > 1:
            raise QsiftError("model: some of these take tables and others images. Evaluate each kind on its own.")
        with reading(config.input):
            digest = source_hash(config.input)
        links = link_evaluation(run, uris, config.input, digest)
        with closing(terminal), tempfile.TemporaryDirectory(prefix="qsift-") as scratch:
            folder = Path(scratch)
            outcome = evaluate(config, models, digest, terminal, folder)
            summary = dict(outcome.summary)
            publish(run, outcome, summary, folder)
            if config.model_name:
                write_model(outcome.model, folder / MODEL_FOLDER)
                inputs = stored_input_types(outcome.model, uris[0])
                links["model_id"] = log_model(run, outcome.model, folder / MODEL_FOLDER, inputs)
            elif outcome.model.threshold != models[uris[0]].threshold:
                links.pop("model_id", None)  # These metrics are not those of the stored threshold.
            run.measure(outcome.metrics, 0, **links)
            run.send()
            if config.output:
                copy_results(folder, config.output)
            if config.model_name:
                trained_on = outcome.model.origin.dataset_hash if outcome.model.origin else ""
                outcome.tags["copy_of"] = uris[0]
                summary["Model"] = register(run, links["model_id"], outcome, trained_on, config)
    return summary | whereabouts(run)
