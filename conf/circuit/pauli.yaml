# Qiskit's Pauli feature map, for select.
name: pauli
reps: 2  # repetitions of the map
entanglement: full  # the coupled qubits: full, linear or circular
paulis: [Z, YY]  # the terms that the features rotate about
kernel: fidelity  # fidelity compares whole states; projected compares each qubit's Bloch vector
gamma: 0.25  # the projected kernel's factor on the squared distance
trainable: false  # fit the winner's scale for each feature, and the map's free parameters, to the labels
