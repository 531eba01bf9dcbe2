# RY on each qubit, then CNOTs between neighbours: real amplitudes, a third of the angles.
name: real
layers: 48  # rounds of rotations and CNOTs; compare train_loss with loss_floor to see if more could help
trash_qubits: null  # qubits that are measured; null is all of them, or without prototypes all but two
