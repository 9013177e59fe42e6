"""Builds the C library of this repository into the package, and cosmos-sim if it can."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parents[2]
NEEDS = ("actstore needs CMake, a C compiler, pkg-config and the headers of libcurl, OpenSSL, "
         "SQLite, Expat and zlib. On Debian: apt-get install gcc libc6-dev make cmake pkg-config "
         "libcurl4-openssl-dev libssl-dev libsqlite3-dev libexpat1-dev zlib1g-dev")


def version() -> str:
    if not (ROOT / "include/actstore").is_dir():
        raise SystemExit("bindings/python builds only inside the actstore repository")
    return str(re.findall(r"^ +VERSION (\S+)$", (ROOT / "CMakeLists.txt").read_text(), re.M)[0])


def compile_in(folder: Path) -> None:
    off = [f"-DACTSTORE_{option}=OFF"
           for option in ("BUILD_PROGRAM", "BUILD_EXAMPLES", "BUILD_TESTS", "INSTALL", "KAFKA")]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    try:
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-DCMAKE_BUILD_TYPE=None",
                        f"-DCMAKE_C_FLAGS=-O2 {os.environ.get('CFLAGS', '')}", *off], check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(NEEDS) from None
    subprocess.run(["cmake", "--build", folder, "--parallel", jobs], check=True)


class BuildWithCMake(build_ext):
    def get_ext_filename(self, name: str) -> str:
        """ctypes loads it, so it needs no tag for the interpreter."""
        return name.replace(".", "/") + ".so"

    def run(self) -> None:
        prebuilt = os.environ.get("PREBUILT_ACTSTORE")  # a CMake build folder, to compile nothing
        folder = Path(prebuilt or self.build_temp).resolve()
        if not prebuilt:
            compile_in(folder)
        package = Path("" if self.inplace else self.build_lib, "actstore")
        package.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "libactstore.so", package)
        if (folder / "cosmos-sim").exists():
            shutil.copy(folder / "cosmos-sim", package)


setup(version=version(), ext_modules=[Extension("actstore.libactstore", [])],
      cmdclass={"build_ext": BuildWithCMake})
