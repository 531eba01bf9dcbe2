# Plain stochastic gradient descent on batches of rows.
name: sgd
epochs: 10  # passes over the training rows
batch_size: 64  # rows in a step
shuffle: true  # draw new batches in each epoch
lr: 0.5  # learning rate at the start
schedule: cosine  # constant, cosine or piecewise
decay: [1.0, 0.3, 0.1, 0.03]  # piecewise: the factors of lr, each for an equal share of the epochs
patience: null  # stop after this many epochs with no better validation loss; null never does
restarts: 0  # further runs from new random angles; the best is kept
keep_best: true  # keep the epoch with the lowest validation loss, not the last
