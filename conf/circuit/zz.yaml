# Qiskit's ZZ feature map, for select: a phase for each feature and for each coupled pair.
name: zz
reps: 2  # repetitions of the map
entanglement: full  # the coupled pairs: full, linear or circular
kernel: fidelity  # fidelity compares whole states; projected compares each qubit's Bloch vector
gamma: 0.25  # the projected kernel's factor on the squared distance
trainable: false  # fit the winner's scale for each feature, and the map's free parameters, to the labels
