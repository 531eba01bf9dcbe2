"""The jobs: typed configuration in, results out."""
