"""Each of three MPI ranks waits for a message that is never sent."""

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    print("ready", flush=True)
    world.recv(tag=7, source=1)
if world.rank == 1:
    world.Recv(bytearray(1), max(2, world.rank, key=abs), 9)
try:
    {}["shard"]
except KeyError:
    world.recv()
