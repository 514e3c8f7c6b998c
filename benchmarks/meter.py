"""Run a command and write its resource usage: `meter.py FILE CORES CPU_LIMIT COMMAND...`.

On Linux, a child inherits its parent's peak resident set size. This small intermediate process
keeps the memory of the benchmark script out of the measurement.
"""

import json
import os
import resource
import sys
import time

if __name__ == "__main__":
    usage_path, core_count, cpu_limit, *command = sys.argv[1:]
    if int(core_count):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(core_count)])
    if int(cpu_limit):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (int(cpu_limit), int(cpu_limit) + 5))
    start_time = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    metrics = {
        "wall_seconds": time.perf_counter() - start_time,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "exit_code": os.waitstatus_to_exitcode(status),
    }
    with open(usage_path, "w") as file:
        json.dump(metrics, file)
