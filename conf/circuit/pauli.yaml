# Qiskit's Pauli feature map, for select. It runs gate by gate, so it is slower than z and zz.
name: pauli
reps: 2  # repetitions of the map
entanglement: full  # the coupled qubits: full, linear or circular
paulis: [Z, YY]  # the terms that the features rotate about
