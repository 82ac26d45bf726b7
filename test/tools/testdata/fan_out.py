"""A workflow for Toil."""
import os

from toil.common import Toil
from toil.job import Job

SIZE = {"cores": 1, "memory": "1G", "disk": "10M"}


def fan_out(job):
    squares = [job.addChildJobFn(square, n, **SIZE).rv() for n in (1, 2, 3)]
    return job.addFollowOnJobFn(report, squares, **SIZE).rv()


def square(job, n):
    return n * n, os.environ["SLURM_JOB_ID"]


def report(job, results):
    squares, jobs = zip(*results)
    return f"sum {sum(squares)} from {len(set(jobs))} jobs"


if __name__ == "__main__":
    with Toil(Job.Runner.getDefaultArgumentParser().parse_args()) as toil:
        print(toil.start(Job.wrapJobFn(fan_out, **SIZE)))
