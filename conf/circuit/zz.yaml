# Qiskit's ZZ feature map, for select: a phase for each feature and for each coupled pair.
name: zz
reps: 2  # repetitions of the map
entanglement: full  # the coupled pairs: full, linear or circular
