"""Scoring on IBM's devices through the Estimator, and measuring kernels through the Sampler."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime import EstimatorV2, SamplerV2

from qsift.backends.chips import Patch
from qsift.backends.ibm.connection import Connection
from qsift.backends.ibm.cost import SHOT_SECONDS, Cost, Load, instructions, randomizations
from qsift.backends.ibm.dispatch import Dispatcher, Task
from qsift.backends.ibm.payload import bases_in_a_job, basis_bytes, row_bytes
from qsift.backends.readings import MITIGATED, NOISY, Readings, readout_inverses
from qsift.circuits.programs import DeviceProgram

#: The factors by which resilience level 2 stretches the noise before it extrapolates to none.
NOISE_FACTORS = (1, 3, 5)
#: Circuits that the Estimator learns the readout errors from, and shots that the Sampler spends on each state.
_LEARNING_CIRCUITS, _CALIBRATION_SHOTS = 32, 1024
#: However few the shots, a calibration circuit is repeated no more often than this.
_MOST_REPEATS = 16
#: What the key of a Sampler's task starts with, and what stands between an Estimator's key and its range of bases.
SAMPLER, _BASES = "sampler ", " bases "


@dataclass(eq=False)
class Hardware:
    """A device behind IBM Runtime. A fake one runs the same code in Runtime's local mode."""

    dispatcher: Dispatcher
    shots: int
    optimization_level: int
    resilience_level: int
    dynamical_decoupling: bool
    twirling: bool
    #: Caches: a rehearsal's simulator of each patch, the last program with its circuit, and each task's request size.
    _local: dict[tuple[int, ...], Any] = field(default_factory=dict)
    _latest: tuple[Any, ...] = ()
    _basis_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def connection(self) -> Connection:
        return self.dispatcher.connection

    def patch(self, qubits: int) -> Patch:
        """Return the qubits for circuits of this width. An earlier attempt's are kept."""
        chosen = self.connection.ledger.patches
        patch = self.connection.chip.patch(qubits, tuple(chosen.get(str(qubits), ())))
        chosen[str(qubits)] = list(patch.qubits)
        return patch

    def levels(self, *, compare: bool) -> dict[str, int]:
        """Return the resilience level of each pass. Unmitigated scores to ``compare`` with take one of their own."""
        if not self.resilience_level:
            return {NOISY: 0}
        return {NOISY: 0, MITIGATED: self.resilience_level} if compare else {MITIGATED: self.resilience_level}

    def scoring_keys(self, program: DeviceProgram, *, compare: bool) -> list[str]:
        """Return what identifies each pass in a ledger."""
        return [self._key(program.digest(), level) for level in self.levels(compare=compare).values()]

    def sampling_key(self, digest: str) -> str:
        return SAMPLER + self._key(digest, min(self.resilience_level, 1))

    def least_scoring_cost(self, rows: int, bases: int) -> Cost:
        """Return what scoring costs if the circuit, which is not known yet, is short."""
        loads = [self._estimating(bases, level, None) for level in self.levels(compare=True).values()]
        return sum((load.cost(rows) for load in loads), Cost())

    def scoring_loads(self, program: DeviceProgram, *, compare: bool) -> list[Load]:
        """Return what one row of `read` asks of the device, for each of its tasks."""
        no_rows = np.empty((0, program.circuit.num_parameters))
        levels = self.levels(compare=compare).values()
        return [task.load for level in levels for task in self._scoring_tasks(program, no_rows, level)]

    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool, remedy: str) -> Readings:
        """Return the scores of rows of inputs."""
        values = program.values(inputs)
        self.connection.take_over(self.scoring_keys(program, compare=compare), values)
        patch, circuit = self._transpiled(program)
        if warning := patch.noise_warning(circuit):
            self.connection.say(warning)
        levels = self.levels(compare=compare)
        passes = {name: self._scoring_tasks(program, values, level) for name, level in levels.items()}
        sums = self.dispatcher.run([task for tasks in passes.values() for task in tasks], remedy)
        scores = {name: _scores(program, [sums[task] for task in tasks]) for name, tasks in passes.items()}
        return Readings(scores, circuit, patch.qubits, warning)

    def read_step(self, program: DeviceProgram, inputs: np.ndarray, remedy: str, *, first: bool) -> np.ndarray:
        """Return one step's scores in training or a search, mitigated if any are. The batch or session stays open."""
        values = program.values(inputs)
        if first:
            self.connection.take_over(self.scoring_keys(program, compare=False), values)
        tasks = self._scoring_tasks(program, values, self.resilience_level)
        sums = self.dispatcher.run(tasks, remedy, last=False)
        return _scores(program, [sums[task] for task in tasks])

    def _scoring_tasks(self, program: DeviceProgram, values: np.ndarray, level: int) -> list[Task]:
        """Return one task for all bases or, if their circuits are too large for a request, one for each few."""
        patch, circuit = placed = self._transpiled(program)
        backend, qubits, runnable = self._runnable(patch, circuit)
        places = [qubits[place] for place in circuit.layout.final_index_layout()]
        # One operator for each basis, so that the Estimator runs as many circuits as the estimate counts.
        operators = [operator.apply_layout(places, runnable.num_qubits) for operator in program.observable.operators()]
        settings = self._estimator_options(level)

        def send(some: list[SparsePauliOp], mode: Any, values: np.ndarray, options: dict[str, Any]) -> Any:
            # A column of a basis's terms is broadcast against the rows, and one circuit measures them all.
            wanted = [[[term] for term in operator] if program.of_bloch else operator for operator in some]
            return EstimatorV2(mode, options | settings).run([(runnable, each, values) for each in wanted])

        def read(result: Any) -> np.ndarray:
            expectations = [part.data.evs for part in result]
            return np.vstack(expectations).T if program.of_bloch else np.sum(expectations, axis=0)

        key = self._key(program.digest(), level)
        if key not in self._basis_bytes:
            self._basis_bytes[key] = basis_bytes(runnable, max(operators, key=len), settings, backend)
        size = self._basis_bytes[key]
        step = self._earlier_step(key, len(operators)) or bases_in_a_job(size)
        tasks = []
        for start in range(0, len(operators), step):
            some = operators[start : start + step]
            load = self._estimating(len(some), level, placed)
            # A job that an earlier attempt got accepted fits, whatever the estimate says.
            load = replace(load, circuit_bytes=size * min(len(some), bases_in_a_job(size)))
            name = key if step >= len(operators) else f"{key}{_BASES}{start}+{step}"
            tasks.append(Task(name, values, load, backend, partial(send, some), read))
        return tasks

    def _earlier_step(self, key: str, bases: int) -> int | None:
        """Return how many bases an earlier attempt put in a job. Its results fit no other division of them."""
        for entry in self.connection.ledger.entries:
            if entry.useful and entry.task.partition(_BASES)[0] == key:
                return bases if entry.task == key else int(entry.task.rpartition("+")[2])
        return None

    def zeros(self, patch: Patch, circuit: QuantumCircuit, digest: str) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from rows of parameter values to the probability that all the patch's qubits read 0.

        ``circuit`` is transpiled, and reads qubit j into bit j. With mitigation, each job also prepares all zeros
        and all ones, so that the readout is calibrated at the same time and through the same sampler.
        """
        n = len(patch.qubits)
        backend, _, runnable = self._runnable(patch, circuit)
        references = _all_zeros_and_all_ones(n) if self.resilience_level else []
        repeats = self._calibration_repeats()
        calibrations = [self._runnable(patch, reference)[2] for reference in references for _ in range(repeats)]

        def send(mode: Any, values: np.ndarray, options: dict[str, Any]) -> Any:
            return SamplerV2(mode, options | self._options()).run([(runnable, values), *calibrations])

        def read(result: Any) -> np.ndarray:
            bits, *known = (part.data.meas.to_bool_array(order="little") for part in result)
            payoffs = np.array([[1.0, 0.0]] * n)  # of reading 0 or 1 on each qubit
            if known:
                ones = np.reshape(known, (2, -1, n)).mean(axis=1)
                payoffs = np.array([inverse[0] for inverse in readout_inverses(*ones)])
            return np.where(bits, payoffs[:, 1], payoffs[:, 0]).prod(axis=-1).mean(axis=-1)

        def run(values: np.ndarray) -> np.ndarray:
            task = Task(self.sampling_key(digest), values, self.sampling((patch, circuit)), backend, send, read)
            return self.dispatcher.run([task], "Search fewer candidates", last=False)[task]

        return run

    def sampling(self, placed: tuple[Patch, QuantumCircuit]) -> Load:
        """Return what one row of `zeros` asks of the device."""
        circuits = 2 * self._calibration_repeats() if self.resilience_level else 0
        return self._load(1, (1,), self.twirling, placed, Cost(circuits, circuits * self._shots(self.twirling)))

    def _calibration_repeats(self) -> int:
        """All circuits of a job get the same number of shots, so calibration circuits are repeated."""
        return min(_MOST_REPEATS, ceil(_CALIBRATION_SHOTS / self.shots))

    def _estimating(self, bases: int, level: int, placed: tuple[Patch, QuantumCircuit] | None) -> Load:
        learning = Cost(1, randomizations(self.shots)[1]) * (_LEARNING_CIRCUITS if level else 0)
        return self._load(bases, NOISE_FACTORS if level == 2 else (1,), self.twirling or level > 0, placed, learning)

    def _load(
        self,
        bases: int,
        factors: tuple[int, ...],
        twirled: bool,
        placed: tuple[Patch, QuantumCircuit] | None,
        calibration: Cost,
    ) -> Load:
        seconds, count, parameters = 0.0, 1, 1
        if placed:
            parameters = placed[1].num_parameters
            seconds = placed[0].seconds(placed[1]) * float(np.mean(factors))
            count = instructions(placed[1], dressed=self.twirling or self.dynamical_decoupling or len(factors) > 1)
        # IBM's rule of thumb covers the usual pause between shots and a short circuit, but not long ones.
        pause = getattr(self.connection.chip.backend, "default_rep_delay", None) or 0.0
        count *= bases * sum(factors) * (randomizations(self.shots)[0] if twirled else 1)
        circuits, shot_seconds = bases * len(factors), max(SHOT_SECONDS, pause + seconds)
        size = row_bytes(circuits, parameters)
        return Load(circuits, self._shots(twirled), shot_seconds, count, calibration, row_bytes=size)

    def _shots(self, twirled: bool) -> int:
        return int(np.prod(randomizations(self.shots))) if twirled else self.shots

    def _key(self, digest: str, level: int) -> str:
        return f"{digest} {self.shots} {self.optimization_level} {level} {self.dynamical_decoupling} {self.twirling}"

    def _options(self) -> dict[str, Any]:
        count, each = randomizations(self.shots)
        twirling: dict[str, Any] = {"num_randomizations": count, "shots_per_randomization": each}
        if self.twirling:  # Otherwise the resilience level decides.
            twirling |= {"enable_gates": True, "enable_measure": True}
        return {
            "default_shots": self.shots,
            "twirling": twirling,
            "dynamical_decoupling": {"enable": self.dynamical_decoupling},
        }

    def _estimator_options(self, level: int) -> dict[str, Any]:
        resilience = {
            "measure_noise_learning": {"num_randomizations": _LEARNING_CIRCUITS},
            # Each row is extrapolated from few shots, and a straight line is the fit that stays finite.
            "zne": {"noise_factors": NOISE_FACTORS, "extrapolator": "linear"},
        }
        return self._options() | {"resilience_level": level, "resilience": resilience}

    def _transpiled(self, program: DeviceProgram) -> tuple[Patch, QuantumCircuit]:
        patch = self.patch(program.circuit.num_qubits)
        wanted = (program, self.connection.chip, patch.qubits)
        if not self._latest or self._latest[0] != wanted:
            self._latest = (wanted, patch.transpiler(self.optimization_level).run(program.circuit))
            self._basis_bytes.clear()
        return patch, self._latest[1]

    def _runnable(self, patch: Patch, circuit: QuantumCircuit) -> tuple[Any, tuple[int, ...], QuantumCircuit]:
        """Return the backend to send to, the patch's qubits on it, and the circuit on those."""
        backend, qubits = self.connection.chip.backend, patch.qubits
        if self.connection.rehearsing:
            # The Estimator measures every qubit of its backend, which no simulator could do for a whole device.
            if patch.qubits not in self._local:
                self._local[patch.qubits] = patch.simulator()
            backend, qubits = self._local[patch.qubits], tuple(range(len(qubits)))
        runnable = QuantumCircuit(backend.num_qubits)
        runnable.add_register(*circuit.cregs)
        return backend, qubits, runnable.compose(circuit, qubits, copy=False)


def _scores(program: DeviceProgram, results: list[np.ndarray]) -> np.ndarray:
    """Join the results of a program's tasks, each of which has some of its bases."""
    if program.of_bloch:
        return program.of_bloch(np.hstack(results))
    return program.observable.constant + np.sum(results, axis=0)


def _all_zeros_and_all_ones(qubits: int) -> list[QuantumCircuit]:
    zeros, ones = QuantumCircuit(qubits), QuantumCircuit(qubits)
    ones.x(range(qubits))
    zeros.measure_all()
    ones.measure_all()
    return [zeros, ones]
