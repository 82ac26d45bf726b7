"""Runs apps on Parsl's provider for Slurm, with none of that provider's settings changed."""
import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import SlurmProvider


@parsl.python_app
def square(n):
    return n * n


@parsl.python_app
def report(*squares):
    import os
    return f"sum {sum(squares)} in job {os.environ['SLURM_JOB_ID']}"


if __name__ == "__main__":
    # Without an address, Parsl asks hosts on the internet for one.
    executor = HighThroughputExecutor(address="127.0.0.1", provider=SlurmProvider())
    with parsl.load(parsl.Config(executors=[executor])):
        print(report(*map(square, range(5))).result())
