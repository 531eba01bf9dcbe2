"""How a row becomes the real amplitudes of a state. Each module holds an encoding and the function that fits it."""
