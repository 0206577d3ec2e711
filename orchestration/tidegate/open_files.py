"""Whether a process on this machine has a file open for writing."""

import os
import signal
import sys
from pathlib import Path

# These refuse a lease whenever their server has granted none, whether or not anybody writes.
_NETWORK_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3")


def has_writer(path: Path) -> bool:
    """Linux refuses a read lease on such a file. False also where it cannot be told: see docs/guides/publishing.md."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        # Whoever reads the file next reports this.
        return False
    try:
        # A writer that opened it in this instant would otherwise end this process with SIGIO.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError) and _system_of(os.fstat(file).st_dev) not in _NETWORK_SYSTEMS
    finally:
        os.close(file)
    return False


def _system_of(device: int) -> str | None:
    mounts = Path("/proc/self/mountinfo")
    for line in mounts.read_text(errors="replace").splitlines() if mounts.exists() else ():
        if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            return line.partition(" - ")[2].split()[0]
    return None
