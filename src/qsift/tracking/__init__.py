"""The only code that imports MLflow: runs, models and the registry."""
