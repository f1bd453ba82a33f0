"""Run a command, and write its seconds, peak kilobytes and exit code to a file: stopwatch.py FILE COMMAND...

It is a process of its own, and a small one, because Linux starts a child's peak memory at its parent's size.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    seconds = time.perf_counter() - start
    with open(sys.argv[1], "w") as file:
        print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
