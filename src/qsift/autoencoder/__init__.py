"""The quantum autoencoder: Qibo ansatz, TensorFlow simulator, training and scoring."""
