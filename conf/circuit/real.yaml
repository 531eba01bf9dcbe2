# RY on each qubit, then CNOTs between neighbours: real amplitudes, a third of the angles.
name: real
layers: 24
trash_qubits: null  # qubits that are measured; null chooses from the data's width
