# RX, RY, RZ on each qubit, then CNOTs between neighbours only, as on IBM's chips.
name: line
layers: auto  # rounds of gates; auto is 48, or 8 on a noisy backend and with spsa or parameter_shift
trash_qubits: null  # qubits that are measured; null is all of them, or without prototypes all but two
