name: cpu
workers: null  # threads of the search; null uses every core
