"""From a Program to a JAX function of its weights and a batch. Start at `apply.make_apply`.

plan/          each measured circuit as Pauli rotations on named wires, at any width
method         the interface of a simulation method
dispatch       the list of methods, and the choice among them
structure      their step on the host, where a sample's graphs or discrete inputs decide its gates
survey, mixed  what each sample would cost by each method; a batch whose samples need different ones
statevector/   the state-vector method, with its native and array executors
lightcone/     the light-cone method, which runs each read's cone as a small state vector
subspace/      the methods for conserved charges, symmetric registers and closed sets of Pauli words
network/       the tensor-network method, which contracts each read's cone on the circuit's own graph
noisy/         the emitted circuit under depolarising noise, on the expectations of all Pauli words
scaled         `apply` with the target scaling that training has put among the weights
calls          a called circuit's runs, for every sample, atom or patch, as the batch of one plan
batching       samples or whole arrays to a batch, with its neighbour tables and its method
neighbours     finding a batch's neighbours again when a caller has moved its atoms
derivatives    the JAX primitive that gives a method derivatives of any order
host_maps      a Numba kernel as the two maps that it needs, and the callback that reaches the kernel
host_kernels   the disk cache, threads and memory of the methods' Numba kernels
dense_evolution   exp(-iH) of a matrix, for the methods that build one
stacked_weights   the gradient by hundreds of separately named weights
settings, arguments, jax_values, shots, memory, devices, compiling   what surrounds a simulation
"""
