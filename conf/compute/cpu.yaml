name: cpu
workers: null  # threads of the search, or of training on 7 qubits or more; null uses every core
