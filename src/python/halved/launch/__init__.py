"""How a process comes by its MPI.

Under an MPI's own launcher Halved uses that MPI, which is the *site's*. Under any other, such as
torchrun, it starts the MPICH that this package carries, which is its *own*.
"""
