# RX, RY, RZ on each qubit, then CNOTs between neighbours only, as on IBM's chips.
name: line
layers: 48  # rounds of rotations and CNOTs; compare train_loss with loss_floor to see if more could help
trash_qubits: null  # qubits that are measured; null is all of them, or without prototypes all but two
