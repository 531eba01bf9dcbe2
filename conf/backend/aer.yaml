# Finite shots on a simulator, ideal or with the noise of one of IBM's fake devices.
name: aer
device: null  # such as fake_manila (5 qubits) or fake_fez (156); null has shot noise alone
shots: 1024  # of each circuit
rows: 10000  # the most test rows that are scored; predict scores all of its input
bases: 81  # the most measurement bases, and so circuits, for one row of a classifier
optimization_level: 2  # of the transpiler, 0 to 3
resilience_level: 1  # 0 mitigates nothing, 1 corrects readout errors
search: device  # select's kernels have the shots and noise too; exact leaves them to the final model
search_train_rows: 200  # caps selection.train_rows in a search on the device
search_validation_rows: 1000  # caps selection.validation_rows in a search on the device
noise:  # your own noise, in place of a device's
  one_qubit: null  # depolarising rate of each SX and X gate; RZ is free of error
  two_qubit: null  # depolarising rate of each CNOT
  readout: null  # probability that a qubit is misread
  model: null  # module:function that returns an Aer NoiseModel, in place of the rates
