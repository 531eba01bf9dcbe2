# RX, RY, RZ on each qubit, then CNOTs between neighbours only, as on IBM's chips.
name: line
layers: 24
trash_qubits: null  # qubits that are measured; null chooses from the data's width
