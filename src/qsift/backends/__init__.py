"""What evaluates circuits: exact simulation, Aer or IBM Quantum, behind one interface."""
