# The Qibo tutorial's ansatz: RX, RY, RZ on each qubit, then a ring of CNOTs.
name: ring
layers: 48  # rounds of rotations and CNOTs; compare train_loss with loss_floor to see if more could help
trash_qubits: null  # qubits that are measured; null is all of them, or without prototypes all but two
