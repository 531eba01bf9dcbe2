# The Qibo tutorial's ansatz: RX, RY, RZ on each qubit, then a ring of CNOTs.
name: ring
layers: 24
trash_qubits: null  # qubits that are measured; null chooses from the data's width
