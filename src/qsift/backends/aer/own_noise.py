"""A simulated device with the user's own noise: error rates, or an Aer ``NoiseModel``."""

import hashlib
import pickle
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Self

from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

from qsift import plugins
from qsift.backends.chips import Patch
from qsift.config.backend import NoiseConfig
from qsift.errors import QsiftError

_ONE_QUBIT, _ENTANGLERS = ("rz", "sx", "x", "measure"), ("cx", "cz", "ecr")
#: No circuit here holds these, so their errors, which a model of a device has, do not matter.
_NEVER_RUN = ("id", "delay", "reset")
_SETTING = "backend.noise.model"


@dataclass(frozen=True, eq=False)
class NoisyQubits:
    """As many qubits as a circuit needs. Any two are coupled, unless the model lists the pairs that have errors."""

    model: NoiseModel = field(repr=False)
    name: str = "a NoiseModel"

    def __post_init__(self) -> None:
        if not isinstance(self.model, NoiseModel):
            raise QsiftError(f"{_SETTING}: it gives a {type(self.model).__name__}. Return an Aer NoiseModel.")
        if others := sorted(set(self.model.noise_instructions) - {*_ONE_QUBIT, *_ENTANGLERS, *_NEVER_RUN}):
            raise QsiftError(
                f"{_SETTING}: its errors on {', '.join(others)} would never act, as circuits are transpiled to IBM's "
                "gates. Put them on rz, sx, x, measure and one of cx, cz and ecr."
            )
        if any(error["type"] == "roerror" and len(error["probabilities"]) > 2 for error in self._errors):
            raise QsiftError(f"{_SETTING}: a correlated ReadoutError is not simulated. Give each qubit its own.")

    @classmethod
    def of(cls, noise: NoiseConfig) -> Self:
        if noise.model:
            found = plugins.load(noise.model, _SETTING)
            return cls(plugins.call(found, _SETTING) if callable(found) else found, noise.model)
        model = NoiseModel()
        if noise.one_qubit:
            model.add_all_qubit_quantum_error(depolarizing_error(noise.one_qubit, 1), ["sx", "x"])
        if noise.two_qubit:
            model.add_all_qubit_quantum_error(depolarizing_error(noise.two_qubit, 2), ["cx"])
        if flip := noise.readout:
            model.add_all_qubit_readout_error(ReadoutError([[1 - flip, flip], [flip, 1 - flip]]))
        return cls(model, ", ".join(f"{key}={rate:g}" for key, rate in noise.model_dump(exclude_none=True).items()))

    @cached_property
    def calibrated(self) -> str:
        """What tells this noise from any other, as the date of its calibration does a device's."""
        without_ids = [{key: value for key, value in error.items() if key != "id"} for error in self._errors]
        return hashlib.sha256(pickle.dumps(without_ids)).hexdigest()

    @cached_property
    def _errors(self) -> list[dict]:
        return self.model.to_dict()["errors"]

    def patch(self, size: int) -> Patch:
        """Return the model's first qubits, with the two-qubit gate that it has errors for."""
        standard, target = get_standard_gate_name_mapping(), Target(num_qubits=size)
        for name in _ONE_QUBIT:
            target.add_instruction(standard[name], {(qubit,): None for qubit in range(size)})
        entangler = next((name for name in _ENTANGLERS if name in self.model.noise_instructions), "cx")
        pairs = list(permutations(range(size), 2))
        errors = [error for error in self._errors if entangler in error["operations"]]
        if errors and all("gate_qubits" in error for error in errors):  # Other pairs would be free of noise.
            listed = {tuple(qubits) for error in errors for qubits in error["gate_qubits"]}
            pairs = [pair for pair in pairs if pair in listed]
        if pairs:
            target.add_instruction(standard[entangler], dict.fromkeys(pairs))
        if size > 1 and not (pairs and target.build_coupling_map().is_connected()):
            raise QsiftError(
                f"{_SETTING}: its errors on {entangler} do not connect qubits 0 to {size - 1}, which the circuit "
                "needs. Add errors for more pairs, or one for all qubits."
            )
        return Patch(tuple(range(size)), target, self.model)
