"""MLflow's server with one more page, as ``mlflow server --app-name qsift`` runs it.

MLflow shows a saved view only until the page is loaded again. What lasts is the view in the browser's own storage,
which only a page of the same server can write. So the link leads to such a page, and that leads on to the runs.
"""

from typing import Any

from flask import render_template_string
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import create_fastapi_app

from qsift.tracking.ui import LANDING, VIEW, runs_page

#: Columns that the user has added stay. A view that already has qsift's columns is left as the user arranged it.
_PAGE = """<!doctype html><title>qsift</title><script>
const view = {{ view | tojson }};
const key = `MLflowLocalStorage-1.1-ExperimentPage-${JSON.stringify([{{ experiment | tojson }}])}-ReactComponentState`;
const state = JSON.parse(localStorage.getItem(key) ?? "{}");
const chosen = state.selectedColumns ?? [];
if (!view.selectedColumns.every((column) => chosen.includes(column))) {
  const selectedColumns = [...new Set([...view.selectedColumns, ...chosen])];
  localStorage.setItem(key, JSON.stringify({ ...state, ...view, selectedColumns }));
}
localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
// The assistant's panel opens by itself on a first visit, and covers a third of the table.
localStorage.setItem("mlflow.assistant.panelOpen_v1", "false");
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
location.replace({{ target | tojson }});
</script>"""


def create_app() -> Any:
    """Return the server's application."""
    flask_app.add_url_rule(f"{LANDING}/<experiment_id>", view_func=_landing)
    return create_fastapi_app(flask_app)


def _landing(experiment_id: str) -> str:
    return render_template_string(_PAGE, view=VIEW, experiment=experiment_id, target=runs_page(experiment_id))
