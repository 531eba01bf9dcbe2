"""TensorFlow, imported quietly and without Keras, which qsift does not use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"


@contextmanager
def _without_keras() -> Iterator[None]:
    """Spare the import a third of its time. ``tf.keras`` still loads when a program first uses it.

    TensorFlow imports Keras, and with it pyplot, unless it is told to use the legacy Keras and finds none installed.
    """
    if _LEGACY_KERAS in os.environ or find_spec("tf_keras"):
        yield
        return
    os.environ[_LEGACY_KERAS] = "1"
    try:
        yield
    finally:
        del os.environ[_LEGACY_KERAS]


# TensorFlow's C++ side reads these on import. The second ends a notice that the first does not reach.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

with _without_keras():
    import tensorflow as tf

__all__ = ["tf"]
