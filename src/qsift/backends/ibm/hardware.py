"""Scoring on IBM's devices through the Estimator, and measuring kernels through the Sampler."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import EstimatorV2, SamplerV2

from qsift.backends.chips import Patch
from qsift.backends.ibm.cost import SHOT_SECONDS, Cost, Load, instructions, randomizations
from qsift.backends.ibm.dispatch import Dispatcher, Task
from qsift.backends.readings import MITIGATED, NOISY, Readings, readout_inverses
from qsift.circuits.programs import DeviceProgram

#: The factors by which resilience level 2 stretches the noise before it extrapolates to none.
NOISE_FACTORS = (1, 3, 5)
#: Circuits that the Estimator learns the readout errors from, and shots that the Sampler spends on each state.
_LEARNING_CIRCUITS, _CALIBRATION_SHOTS = 32, 1024


@dataclass(eq=False)
class Hardware:
    """A device behind IBM Runtime. A fake one runs the same code in Runtime's local mode."""

    dispatcher: Dispatcher
    shots: int
    optimization_level: int
    resilience_level: int
    dynamical_decoupling: bool
    twirling: bool
    _local: dict[tuple[int, ...], Any] = field(default_factory=dict)
    _latest: tuple[Any, ...] = ()

    def patch(self, qubits: int) -> Patch:
        """Return the qubits for circuits of this width. An earlier attempt's are kept."""
        chosen = self.dispatcher.ledger.patches
        patch = self.dispatcher.chip.patch(qubits, tuple(chosen.get(str(qubits), ())))
        chosen[str(qubits)] = list(patch.qubits)
        return patch

    def levels(self, *, compare: bool) -> dict[str, int]:
        """Return the resilience level of each pass. Unmitigated scores to ``compare`` with take one of their own."""
        levels = {NOISY: 0} if compare or not self.resilience_level else {}
        return levels | ({MITIGATED: self.resilience_level} if self.resilience_level else {})

    def scoring_cost(self, rows: int, bases: int, program: DeviceProgram | None = None, *, compare: bool) -> Cost:
        """Return what `read` costs. Before there is a program, its circuit is taken to be short."""
        placed = self._transpiled(program) if program else None
        return sum(
            (self._estimating(bases, level, placed).cost(rows) for level in self.levels(compare=compare).values()),
            Cost(),
        )

    def read(self, program: DeviceProgram, inputs: np.ndarray, *, compare: bool, remedy: str) -> Readings:
        """Return the scores of rows of inputs."""
        patch, circuit = placed = self._transpiled(program)
        backend, qubits, runnable = self._runnable(patch, circuit)
        places = [qubits[place] for place in circuit.layout.final_index_layout()]
        # One operator for each basis, so that the Estimator runs as many circuits as the estimate counts.
        operators = [operator.apply_layout(places, runnable.num_qubits) for operator in program.observable.operators()]

        def send(level: int, mode: Any, values: np.ndarray, options: dict[str, Any]) -> Any:
            resilience = {
                "measure_noise_learning": {"num_randomizations": _LEARNING_CIRCUITS},
                # Each row is extrapolated from few shots, and a straight line is the fit that stays finite.
                "zne": {"noise_factors": NOISE_FACTORS, "extrapolator": "linear"},
            }
            options = options | self._options() | {"resilience_level": level, "resilience": resilience}
            return EstimatorV2(mode, options).run([(runnable, operator, values) for operator in operators])

        def read(result: Any) -> np.ndarray:
            return np.sum([part.data.evs for part in result], axis=0)

        levels, values, digest = self.levels(compare=compare), program.values(inputs), program.digest()
        tasks = [
            Task(
                self._key(digest, level),
                values,
                self._estimating(len(operators), level, placed),
                backend,
                partial(send, level),
                read,
            )
            for level in levels.values()
        ]
        if warning := patch.noise_warning(circuit):
            self.dispatcher.say(warning)
        sums = self.dispatcher.run(tasks, remedy)
        scores = {name: program.observable.constant + total for name, total in zip(levels, sums, strict=True)}
        return Readings(scores, circuit, patch.qubits, warning)

    def zeros(self, patch: Patch, circuit: QuantumCircuit, digest: str) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from rows of parameter values to the probability that all the patch's qubits read 0.

        ``circuit`` is transpiled, and reads qubit j into bit j. With mitigation, each job also prepares all zeros
        and all ones, so that the readout is calibrated at the same time and through the same sampler.
        """
        n = len(patch.qubits)
        backend, _, runnable = self._runnable(patch, circuit)
        references = [QuantumCircuit(n), QuantumCircuit(n)] if self.resilience_level else []
        for ones, reference in enumerate(references):
            if ones:
                reference.x(range(n))
            reference.measure_all()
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
            key = f"sampler {self._key(digest, min(self.resilience_level, 1))}"
            task = Task(key, values, self.sampling((patch, circuit)), backend, send, read)
            return self.dispatcher.run([task], "Search fewer candidates", announce=False, last=False)[0]

        return run

    def sampling(self, placed: tuple[Patch, QuantumCircuit]) -> Load:
        """Return what one row of `zeros` asks of the device."""
        circuits = 2 * self._calibration_repeats() * bool(self.resilience_level)
        return self._load(1, (1,), self.twirling, placed, Cost(circuits, circuits * self._shots(self.twirling)))

    def sampled_seconds(self) -> float:
        """Return the estimated time of the finished Sampler jobs, those of earlier attempts included."""
        entries = self.dispatcher.ledger.entries
        return sum(e.estimated_seconds for e in entries if e.task.startswith("sampler") and e.status == "done")

    def _calibration_repeats(self) -> int:
        """All circuits of a job get the same number of shots, so calibration circuits are repeated."""
        return min(16, -(-_CALIBRATION_SHOTS // self.shots))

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
        seconds, count = 0.0, 1
        if placed:
            seconds = placed[0].seconds(placed[1]) * float(np.mean(factors))
            count = instructions(placed[1], dressed=self.twirling or self.dynamical_decoupling or len(factors) > 1)
        # IBM's rule of thumb covers the usual pause between shots and a short circuit, but not long ones.
        pause = getattr(self.dispatcher.chip.backend, "default_rep_delay", None) or 0.0
        count *= bases * sum(factors) * (randomizations(self.shots)[0] if twirled else 1)
        return Load(bases * len(factors), self._shots(twirled), max(SHOT_SECONDS, pause + seconds), count, calibration)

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

    def _transpiled(self, program: DeviceProgram) -> tuple[Patch, QuantumCircuit]:
        patch = self.patch(program.circuit.num_qubits)
        if (program, patch.qubits) != self._latest[:2]:
            self._latest = (program, patch.qubits, patch.transpiler(self.optimization_level).run(program.circuit))
        return patch, self._latest[2]

    def _runnable(self, patch: Patch, circuit: QuantumCircuit) -> tuple[Any, tuple[int, ...], QuantumCircuit]:
        """Return the backend to send to, the patch's qubits on it, and the circuit on those."""
        backend, qubits = self.dispatcher.chip.backend, patch.qubits
        if self.dispatcher.account is None:
            # The Estimator measures every qubit of its backend, which no simulator could do for a whole device.
            if patch.qubits not in self._local:
                self._local[patch.qubits] = patch.simulator()
            backend, qubits = self._local[patch.qubits], tuple(range(len(qubits)))
        runnable = QuantumCircuit(backend.num_qubits)
        runnable.add_register(*circuit.cregs)
        return backend, qubits, runnable.compose(circuit, qubits, copy=False)
