"""Runs an array, or a job that checkpoints, with submitit."""
import getpass
import os
import signal
import subprocess
import sys

import submitit


def square(n):
    if n == 4:
        raise ValueError("four is refused")
    return f"{getpass.getuser()} {n * n}"


def set_time_limit(minutes):
    subprocess.run(["scontrol", "update", "JobId=" + os.environ["SLURM_JOB_ID"], f"TimeLimit={minutes}"], check=True)


class Training:
    """Brings its own limit near once it is ready for the warning, so that nothing depends on the machine's speed."""

    step = 0

    def __call__(self):
        if self.step:
            return f"resumed at step {self.step} after {os.environ['SLURM_RESTART_COUNT']} restart"
        self.step = 7
        set_time_limit(5)
        while True:
            signal.pause()

    def checkpoint(self):
        set_time_limit(10)
        return submitit.helpers.DelayedSubmission(self)


executor = submitit.AutoExecutor(folder="logs", cluster="slurm")
if sys.argv[1] == "array":
    executor.update_parameters(timeout_min=10, mem_gb=1, slurm_array_parallelism=3)
    for job in executor.map_array(square, range(5)):
        try:
            print(job.job_id, job.result())
        except submitit.core.utils.FailedJobError as error:
            print(job.job_id, "failed:", str(error).split("ValueError: ")[1].splitlines()[0])
else:
    executor.update_parameters(timeout_min=10, slurm_signal_delay_s=300)
    print(executor.submit(Training()).result())
