# The candidates of `select` on an NVIDIA GPU. It needs the extra `gpu`.
name: gpu
workers: null  # threads of the tuning, the winner and the baselines; null uses every core
