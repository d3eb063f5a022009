"""A small ext4 filesystem of its own, to fill. Mounting it needs root, or sudo with no password."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

MIB = 1 << 20


def _as_root(*command):
    subprocess.run([*(["sudo", "-n"] if os.geteuid() else []), *map(str, command)], check=True)


class Volume:
    def __init__(self, directory, mib):
        self.image, self.path, self.mib = Path(directory) / "volume.img", Path(directory) / "volume", mib

    def __enter__(self):
        self.path.mkdir(parents=True)
        with self.image.open("wb") as image:
            image.truncate(self.mib * MIB)
        _as_root("mkfs.ext4", "-q", "-m0", "-b4096", "-E", f"root_owner={os.getuid()}:{os.getgid()}", self.image)
        _as_root("mount", "-o", "loop", self.image, self.path)
        return self

    def __exit__(self, *error):
        _as_root("umount", "--lazy", self.path)
        self.image.unlink()

    @property
    def free(self):
        return shutil.disk_usage(self.path).free

    def hold(self, sidecar):
        """Puts the data folder of a sidecar that has not started on this volume."""
        sidecar.data_dir = self.path / "data"
        return sidecar

    @contextlib.contextmanager
    def filled(self):
        """Another file takes all the space that is left, meanwhile."""
        ballast = self.path / "ballast"
        with ballast.open("wb", buffering=0) as file:
            for size in (MIB, 4096):
                with contextlib.suppress(OSError):
                    while True:
                        os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)
        try:
            yield
        finally:
            ballast.unlink()
