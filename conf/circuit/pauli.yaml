# Qiskit's Pauli feature map, for select.
name: pauli
reps: 2  # repetitions of the map
entanglement: full  # the coupled qubits: full, linear or circular
paulis: [Z, YY]  # the terms that the features rotate about
