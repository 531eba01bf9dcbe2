# Adam on SPSA's gradients: two circuits a row, whatever the number of angles. It trains on the backend.
name: spsa
epochs: 10  # losses and angles are logged after each
iterations: 100  # steps in an epoch, each on a random batch; on IBM each is a job
batch_size: 16  # rows in a step
lr: 0.03  # learning rate at the start
schedule: cosine  # constant, cosine or piecewise
decay: [1.0, 0.3, 0.1, 0.03]  # piecewise: the factors of lr, each for an equal share of the epochs
perturbation: 0.1  # how far every angle is moved each way, in radians
patience: null  # stop after this many epochs with no better validation loss; null never does
restarts: 0  # further runs from new random angles; the best is kept
keep_best: true  # keep the epoch with the lowest validation loss, not the last
