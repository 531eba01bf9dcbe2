# Qiskit's Z feature map, for select: a phase for each feature, and no entanglement.
name: z
reps: 2  # repetitions of the map
kernel: fidelity  # fidelity compares whole states; projected compares each qubit's Bloch vector
gamma: 0.25  # the projected kernel's factor on the squared distance
trainable: false  # fit the winner's scale for each feature, and the map's free parameters, to the labels
