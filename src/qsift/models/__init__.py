"""Trained models as they are stored and scored, with NumPy and pandas alone."""
