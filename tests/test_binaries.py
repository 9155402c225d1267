"""The ELF and fat binary readers, against pyelftools and against damage."""

import itertools
import sys
from pathlib import Path

import pytest
import torch
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from envdoctor.gather.binaries import audit, fatbin
from envdoctor.gather.binaries.elf import Elf, gnu_hash
from envdoctor.gather.binaries.loader import Process

from .support import user_envs
from .support.seeded import seeded

_numbers = itertools.count()


@pytest.fixture(scope="module")
def sample():
    code = user_envs.fatbin("sm_80", "sm_90a", "compute_100f", isa=(8, 8)) + bytes(8) + user_envs.fatbin("sm_75")
    return user_envs.shared(
        "sample.so", user_envs.C10 + "void f() { c10::Error({}, {}); }", user_envs.c10(), device_code=code
    )


def test_targets(sample):
    assert fatbin.read(Elf(str(sample))) == (("sm_75", "sm_80", "sm_90a", "compute_100f"), "8.8")


def test_a_few_files_for_another_gpu_do_not_count_for_torch():
    code = user_envs.fatbin("sm_120a") + user_envs.fatbin("sm_80", "sm_90") * 3
    assert fatbin.read(Elf(str(user_envs.shared("libtorch_cuda.so", device_code=code))), sample=True)[0] == (
        "sm_80",
        "sm_90",
    )


@pytest.mark.parametrize("which", ["torch", "sysv"])
def test_the_reader_agrees_with_pyelftools(which):
    path = Path(torch.__file__).with_name("lib") / "libc10.so"
    if which == "sysv":
        path = user_envs.shared("sysv.so", user_envs.C10 + "int f() { return c10::known(1); }", "-Wl,--hash-style=sysv")
    ours = Elf(str(path))
    with open(path, "rb") as file:
        theirs = ELFFile(file)
        assert ours.needed == [tag.needed for tag in theirs.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        symbols = [symbol for symbol in theirs.get_section_by_name(".dynsym").iter_symbols() if symbol.name]
        needs = theirs.get_section_by_name(".gnu.version_r")
        assert set(ours.versions_needed()) == {
            (file.name, each.name) for file, versions in (needs.iter_versions() if needs else ()) for each in versions
        }
    undefined = [symbol for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
    assert ours.undefined == [symbol.name for symbol in undefined if symbol["st_info"]["bind"] == "STB_GLOBAL"]
    assert ours.undefined_in_c() == [name for name in ours.undefined if not name.startswith("_Z")]
    assert {s.name for s in symbols if ours.defines(s.name, gnu_hash(s.name))} == {s.name for s in symbols} - {
        s.name for s in undefined
    }


@settings(seeded, max_examples=600)
@given(st.data())
def test_no_damage_crashes_the_audit(sample, tmp_path_factory, data):
    content = bytearray(sample.read_bytes())
    fat = Elf(str(sample)).section(".nv_fatbin")
    regions = [
        (0, 2500),
        (fat.offset, fat.offset + fat.size - 1),
        (len(content) - 2200, len(content) - 1),
        (0, len(content) - 1),
    ]
    for at, junk in data.draw(
        st.lists(
            st.tuples(st.one_of(*(st.integers(*r) for r in regions)), st.binary(min_size=1, max_size=8)), max_size=12
        )
    ):
        content[at : at + len(junk)] = junk
    path = tmp_path_factory.getbasetemp() / f"damaged-{next(_numbers)}.so"
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    process = Process(sys.executable, [str(user_envs.c10())], [])
    binary = audit.audit(str(path), "damaged", process)
    assert binary.targets is not None or binary.unknown or binary.faults
    path.unlink()
