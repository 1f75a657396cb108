"""Run a command, and kill all that it started once standard input closes.

Input closes however gradwatch ends, SIGKILL included, so no installer outlives it.
"""

import os
import signal
import subprocess
import sys
import threading


def _kill_group_when_input_closes() -> None:
    os.read(0, 1)
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/F", "/T", "/PID", str(os.getpid())])
        return
    # The group is named by this process's own id, so it can never be the caller's group.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_kill_group_when_input_closes, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL))
