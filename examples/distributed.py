"""Fit and cross-validate rows that are split between processes.

`python examples/distributed.py` starts two processes on this machine. On a cluster, run `work` once
on each host, with the coordinator's address.
"""

import socket
import subprocess
import sys

import jax
import numpy as np

import jaxpls

N_PROCESSES = 2


def simulate(process):
    rng = np.random.default_rng(process)
    X = rng.standard_normal((500, 12)).cumsum(axis=1)
    return X, X[:, 3] - X[:, 8] + rng.standard_normal(500)


def work(address, process):
    jax.config.update("jax_enable_x64", True)
    jax.distributed.initialize(
        address,
        N_PROCESSES,
        process,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    rows = jax.NamedSharding(jax.make_mesh((jax.device_count(),), ("rows",)), jax.P("rows"))
    X, y = (jax.make_array_from_process_local_data(rows, part) for part in simulate(process))

    coef = np.asarray(jaxpls.fit(X, y, 4).coef)
    rmsecv = np.asarray(jaxpls.cross_validate(X, y, 4).rmsecv_total)
    if process == 0:
        print("coef", coef.tolist())
        print("rmsecv", rmsecv.tolist())


def launch():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    workers = [
        subprocess.Popen([sys.executable, __file__, address, str(process)])
        for process in range(N_PROCESSES)
    ]
    sys.exit(any([worker.wait() for worker in workers]))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        launch()
    else:
        work(sys.argv[1], int(sys.argv[2]))
