"""Feature maps: from a circuit to the states of many rows."""
