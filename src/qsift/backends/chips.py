"""A device, and the few connected qubits of it that a circuit runs on."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import PassManager, Target, generate_preset_pass_manager

from qsift.errors import QsiftError, did_you_mean

_ENTANGLERS = ("cx", "cz", "ecr")
_OTHERS = ("rz", "sx", "x", "measure", "delay")
#: How many partial choices of qubits are grown at once.
_BEAM = 200
#: A gate or a readout with this error is no better than a coin. IBM marks a broken one with an error of 1.
_BROKEN = 0.5
#: A coupling is used tens of times in a circuit, and the readout once. A branch costs more than any errors.
_COUPLING_USES, _BRANCH_COST = 20, 10
#: If fewer shots than this share escape every gate error, the user is warned.
_LEAST_CLEAN_SHOTS = 0.1


class _Description(BackendV2):
    """A target in the form that Aer takes noise from."""

    max_circuits = None

    def __init__(self, target: Target) -> None:
        super().__init__(name="patch")
        self._target = target

    @property
    def target(self) -> Target:
        return self._target

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: Any, **options: Any) -> Any:
        raise TypeError("A description runs nothing; use Patch.simulator.")


@dataclass(frozen=True, eq=False)
class Patch:
    """Connected qubits of a device. ``target`` describes them alone: its qubit j is the device's ``qubits[j]``.

    Circuits are routed inside the patch, so they borrow no further qubit, and a simulation of a
    156-qubit device costs what the patch does.
    """

    qubits: tuple[int, ...]
    target: Target
    #: A user's Aer ``NoiseModel``, which takes the place of the target's calibration.
    noise_model: Any = None

    def transpiler(self, level: int) -> PassManager:
        """Return passes that always give the same circuit, in the patch's gates and couplings."""
        return generate_preset_pass_manager(level, target=self.target, seed_transpiler=0)

    def simulator(self) -> Any:
        """Return Aer's simulator of these qubits, with their noise."""
        from qiskit_aer import AerSimulator

        return AerSimulator.from_backend(_Description(self.target), method="density_matrix")

    def noise_warning(self, circuit: QuantumCircuit) -> str | None:
        """Return a line for the user if hardly any shot of a transpiled circuit gets through without a gate error."""
        clean = 1.0
        for gate in circuit.data:
            if gate.name in self.target:
                qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
                clean *= 1 - (getattr(self.target[gate.name][qubits], "error", None) or 0)
        if clean >= _LEAST_CLEAN_SHOTS:
            return None
        return (
            f"WARNING: only {clean:.1%} of shots escape every gate error, so the scores are mostly noise. Train with "
            "experiment=hardware, select fewer features, or name a better device."
        )

    def seconds(self, circuit: QuantumCircuit) -> float:
        """Return how long one shot of a transpiled circuit lasts, by the calibrated gate times."""
        clocks = [0.0] * len(self.qubits)
        for gate in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
            properties = self.target[gate.name][qubits] if gate.name in self.target else None
            end = max(clocks[qubit] for qubit in qubits) + (getattr(properties, "duration", None) or 0)
            for qubit in qubits:
                clocks[qubit] = end
        return max(clocks)


@dataclass(frozen=True, eq=False)
class Chip:
    """A real or fake device, as its latest calibration describes it."""

    backend: Any

    @property
    def name(self) -> str:
        return self.backend.name

    @cached_property
    def calibrated(self) -> str:
        """The date of the calibration, in ISO form."""
        return self.backend.properties().last_update_date.isoformat(timespec="seconds")

    @cached_property
    def _couplings(self) -> dict[int, dict[int, float]]:
        """Each qubit's neighbours with the error of their gate."""
        target = self.backend.target
        if not {"rz", "sx", "measure"} <= set(target):
            raise QsiftError(f"backend.device: {self.name} has a gate set that IBM has retired. Try fake_guadalupe.")
        qubits = range(target.num_qubits)
        working = [qubit for qubit in qubits if max(self._error("sx", qubit), self._error("measure", qubit)) < _BROKEN]
        couplings: dict[int, dict[int, float]] = {qubit: {} for qubit in working}
        for name in set(_ENTANGLERS) & set(target):
            for a, b in target[name]:
                if a in couplings and b in couplings and (error := self._error(name, a, b)) < _BROKEN:
                    couplings[a][b] = couplings[b][a] = min(error, couplings[a].get(b, 1))
        return couplings

    def _error(self, name: str, *qubits: int) -> float:
        gates = self.backend.target[name]
        return (getattr(gates[qubits], "error", None) or 0.0) if qubits in gates else 1.0

    def largest_patch(self, up_to: int) -> int:
        """Return the most connected, working qubits that the device has, counting no further than ``up_to``."""
        return len(self._best_qubits(up_to))

    def patch(self, size: int, earlier: tuple[int, ...] = ()) -> Patch:
        """Return the ``size`` qubits with the least error, or the ``earlier`` choice while that still works."""
        couplings = self._couplings
        joined = (set(couplings.get(qubit, ())) & set(earlier[:at]) for at, qubit in enumerate(earlier) if at)
        qubits = earlier if len(earlier) == size and all(joined) else self._best_qubits(size)
        if len(qubits) < size:
            raise QsiftError(
                f"backend.device: the circuit needs {size} connected qubits, and {self.name} has {len(qubits)}. Name a "
                "larger device, such as fake_guadalupe or fake_fez, or use fewer features or smaller images."
            )
        whole, place = self.backend.target, {qubit: j for j, qubit in enumerate(qubits)}
        target = Target(num_qubits=size, dt=whole.dt, qubit_properties=[whole.qubit_properties[q] for q in qubits])
        for name in (name for name in (*_OTHERS, *_ENTANGLERS) if name in whole):
            inside = {
                tuple(place[qubit] for qubit in on): properties
                for on, properties in whole[name].items()
                if set(on) <= set(place) and self._error(name, *on) < _BROKEN
            }
            if inside:
                target.add_instruction(whole.operation_from_name(name), inside)
        return Patch(qubits, target)

    def _best_qubits(self, size: int) -> tuple[int, ...]:
        """Grow chains a qubit at a time. A chain branches only where it cannot go on, as layered circuits need one."""
        couplings = self._couplings
        beam: list[tuple[float, tuple[int, ...]]] = sorted((self._error("measure", q), (q,)) for q in couplings)
        for _ in range(size - 1):
            grown = [longer for cost, chain in beam for longer in self._extensions(cost, chain)]
            if not grown:
                break
            beam = sorted(grown)[:_BEAM]
        return beam[0][1] if beam else ()

    def _extensions(self, cost: float, chain: tuple[int, ...]) -> Iterator[tuple[float, tuple[int, ...]]]:
        """Yield the cost and the qubits of each chain with one more qubit."""
        for old in chain:
            branching = 0 if old == chain[-1] else _BRANCH_COST
            for new, error in self._couplings[old].items():
                if new not in chain:
                    yield cost + _COUPLING_USES * error + self._error("measure", new) + branching, (*chain, new)


def fake_chip(name: str) -> Chip:
    """Return one of the calibration snapshots that ship with qiskit-ibm-runtime."""
    from qiskit_ibm_runtime import fake_provider

    kinds = (kind for kind in vars(fake_provider).values() if isinstance(kind, type) and issubclass(kind, BackendV2))
    known: dict[str, Any] = {kind.backend_name: kind for kind in kinds if hasattr(kind, "backend_name")}
    if name not in known:
        hint = did_you_mean(name.replace("ibm_", "fake_"), known) or " Try fake_manila or fake_fez."
        raise QsiftError(f'backend.device: there is no fake device "{name}".{hint}')
    with warnings.catch_warnings(action="ignore"):
        return Chip(known[name]())


def gate_counts(circuit: QuantumCircuit) -> dict[str, int]:
    """Return a transpiled circuit's depth, without the RZ gates that take no time, and its two-qubit gates."""
    return {
        "qubits": circuit.num_qubits,
        "depth": circuit.depth(lambda gate: gate.name not in ("rz", "barrier")),
        "two_qubit_gates": sum(gate.name in _ENTANGLERS for gate in circuit.data),
    }
