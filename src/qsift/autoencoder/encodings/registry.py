"""Every kind of encoding that a stored model may hold."""

from typing import Any

from qsift.autoencoder.encodings.amplitude import Encoding
from qsift.autoencoder.encodings.image import ImageEncoding
from qsift.autoencoder.encodings.local import LocalImageEncoding, LocalTableEncoding
from qsift.autoencoder.encodings.quantum import CircuitEncoding, StateEncoding
from qsift.autoencoder.encodings.table import TableEncoding
from qsift.errors import QsiftError

_KINDS = {
    kind.kind: kind
    for kind in (
        Encoding,
        ImageEncoding,
        TableEncoding,
        LocalImageEncoding,
        LocalTableEncoding,
        StateEncoding,
        CircuitEncoding,
    )
}


def encoding_from_state(state: dict[str, Any]) -> Encoding:
    if state["kind"] not in _KINDS:
        raise QsiftError(f'model: its encoding "{state["kind"]}" is unknown to this release. Upgrade qsift.')
    return _KINDS[state["kind"]].from_state(state)
