"""What a trained model offers to quantum libraries and devices, whatever its kind."""
