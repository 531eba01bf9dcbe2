# A device of IBM Quantum. The token comes from the saved account or QISKIT_IBM_TOKEN, never from here.
name: ibm
device: null  # null takes the instance's least busy; a fake device, such as fake_fez, rehearses on this machine
account: null  # name of a saved account; null takes the environment's, else the default one
mode: batch  # job, batch or session; a session is billed while it is open, and the free plan has none
budget: 300  # the most seconds of QPU time for one run and its repeats; the free plan has 600 in 28 days
shots: 256  # of each circuit
rows: auto  # test rows that are scored; auto takes what the budget allows, up to 200
bases: 9  # the most measurement bases, and so circuits, for one row of a classifier
optimization_level: 2  # of the transpiler, 0 to 3
resilience_level: 1  # 0 mitigates nothing, 1 corrects readout errors, 2 also extrapolates to zero noise
dynamical_decoupling: false  # pulses that protect idle qubits
twirling: false  # randomise gates and measurements, whatever the resilience level
search: exact  # device measures select's kernels too, which only a very small search can afford
search_train_rows: 12  # caps selection.train_rows in a search on the device
search_validation_rows: 12  # caps selection.validation_rows in a search on the device
