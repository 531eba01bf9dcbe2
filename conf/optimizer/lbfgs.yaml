# Full-batch L-BFGS on the data's second-moment matrix: its cost does not grow with the rows.
name: lbfgs
epochs: 10  # losses and angles are logged after each
iterations: 25  # L-BFGS steps in an epoch
patience: null  # stop after this many epochs with no better validation loss; null never does
restarts: 0  # further runs from new random angles; the best is kept
keep_best: true  # keep the epoch with the lowest validation loss, not the last
