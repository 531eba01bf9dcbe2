# Qiskit's Z feature map, for select: a phase for each feature, and no entanglement.
name: z
reps: 2  # repetitions of the map
