"""Computes on two workers of dask-jobqueue."""
import os

from dask_jobqueue import SLURMCluster
from distributed import Client

if __name__ == "__main__":
    # Without these addresses, Dask looks for a route to the internet.
    cluster = SLURMCluster(cores=1, memory="1GB", account="lab_7", walltime="00:10:00",
                           scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
                           worker_extra_args=["--host", "127.0.0.1"])
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        print("sum", client.submit(sum, client.map(lambda n: n * n, range(100))).result())
        print("workers in the jobs", *sorted(client.run(os.getenv, "SLURM_JOB_ID").values()))
