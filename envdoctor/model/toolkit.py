"""Facts about what builds extensions: CUDA toolkits and host compilers."""

from typing import Literal

from .frozen import frozen


@frozen
class Compiler:
    """A C or C++ compiler."""

    command: str
    family: Literal["gcc", "clang", "msvc", "other"]
    version: str | None = None

    @property
    def msc_ver(self) -> int:
        """MSVC 19.44 is 1944 in C headers."""
        return int("".join((self.version or "0").split(".")[:2]))


@frozen
class CudaToolkit:
    """One installed CUDA toolkit."""

    home: str
    origin: str  # how it was found
    nvcc: str | None = None
    version: str | None = None
    targets: tuple[int, ...] = ()
    headers: bool = False
    max_gcc: int | None = None
    max_clang: int | None = None
    msvc: tuple[int, ...] = ()  # the oldest and the newest _MSC_VER that it takes


@frozen
class Toolkit:
    """What builds extensions here."""

    selected: CudaToolkit | None = None  # the one that torch would use
    others: tuple[CudaToolkit, ...] = ()
    compiler: Compiler | None = None  # $CXX, or c++
    nvcc_compiler: Compiler | None = None  # $CC, or gcc: the one that nvcc calls
    nvrtc: tuple[str, ...] = ()
