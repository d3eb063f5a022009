"""A real memory limit for a process, on cgroup v1 or v2. Making one needs root, or sudo without a password."""

import os
import re
import subprocess
import uuid
from pathlib import Path

V1, V2 = Path("/sys/fs/cgroup/memory"), Path("/sys/fs/cgroup")
# The sidecar's limit in a Pod, and what the operator puts in its environment.
DEFAULT_LIMIT_MIB = 512
AS_IN_A_POD = {"MALLOC_MMAP_THRESHOLD_": "1048576"}


def _as_root(*command, text=""):
    sudo = ["sudo", "--non-interactive"] if os.geteuid() else []
    done = subprocess.run([*sudo, *command], input=text, capture_output=True, text=True)
    assert done.returncode == 0, f"a memory cgroup needs root or sudo: {done.stderr}"


class MemoryCgroup:
    """Has no swap. Leaving it kills what `add` put in it."""

    def __init__(self, limit_mib=DEFAULT_LIMIT_MIB):
        self.is_v1, self.limit, self.processes = (V1 / "memory.limit_in_bytes").exists(), limit_mib << 20, []
        self.path = (V1 if self.is_v1 else V2) / f"a2a-test-{uuid.uuid4().hex[:8]}"

    def _write(self, name, value):
        _as_root("tee", self.path / name, text=str(value))

    def __enter__(self):
        _as_root("mkdir", self.path)
        self._write("memory.limit_in_bytes" if self.is_v1 else "memory.max", self.limit)
        no_swap = "memory.swappiness" if self.is_v1 else "memory.swap.max"
        # A kernel without swap has no file for it.
        if (self.path / no_swap).exists():
            self._write(no_swap, 0)
        return self

    def add(self, process):
        self.processes.append(process)
        self._write("cgroup.procs", process.pid)

    def oom_kills(self):
        events = (self.path / ("memory.oom_control" if self.is_v1 else "memory.events")).read_text()
        return int(re.search(r"^oom_kill (\d+)", events, re.MULTILINE)[1])

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.wait()
        kills = self.oom_kills()
        _as_root("rmdir", self.path)
        assert not kills, f"killed for passing {self.limit >> 20} MiB"


def resident_mib(process, field="VmRSS"):
    """With `VmHWM`, the peak so far."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
