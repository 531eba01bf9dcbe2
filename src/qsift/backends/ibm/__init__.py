"""IBM Quantum's devices, through Qiskit Runtime."""
