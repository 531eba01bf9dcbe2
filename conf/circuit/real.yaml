# RY on each qubit, then CNOTs between neighbours: real amplitudes, a third of the angles.
name: real
layers: auto  # rounds of gates; auto is 48, or 8 on a noisy backend and with spsa or parameter_shift
trash_qubits: null  # qubits that are measured; null is all of them, or without prototypes all but two
