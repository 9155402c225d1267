"""The default check imports every package that links to torch, and says whose fault a failure is."""

from pathlib import Path

import pytest

from .support import command
from .support.user_envs import SUFFIX, shared

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
LOAD = "import ctypes\nload = lambda name: ctypes.CDLL(f'{__path__[0]}/{name}')\n"
PRELOADS = "try:\n    load('libpre.so')\nexcept OSError:\n    pass\nctypes.CDLL('libpre.so')"


def compiled(user_env, name, init, **more):
    return user_env.add_extension(name, "1.0", source="", init=init, **more)


def plain(user_env, name, init, version="1.0", metadata=""):
    user_env.write(f"{name}/__init__.py", init)
    user_env.register(name, version, metadata=metadata)


def findings(result):
    return {each["package"]: each for each in result.json["findings"] if each["package"]}


def test_a_failure_is_pinned_on_the_distribution_at_fault(user_env):
    user_env.add_working_torch()
    plain(user_env, "helper", "def refuse():\n    raise RuntimeError('no')", "2.0")
    plain(user_env, "pinned", "", "3.0")
    plain(user_env, "rotten", "1 / 0")
    plain(user_env, "segv", "import ctypes\nctypes.string_at(0)")
    plain(user_env, "outdated", "from helper import gone")
    compiled(user_env, "healthy", "import helper")
    compiled(user_env, "first", "import rotten")
    compiled(
        user_env, "second", "try:\n    import rotten\nexcept Exception as e:\n    raise ImportError('lazy') from e"
    )
    compiled(user_env, "crashing", "import segv")
    compiled(user_env, "caller", "import helper\nhelper.refuse()")
    compiled(user_env, "pins", "import pinned\npinned.gone", metadata="Requires-Dist: pinned<3")
    compiled(user_env, "bystander", "import outdated")
    compiled(user_env, "asserts", "assert False, 'HELPER==2.0 is used but incompatible.'")
    compiled(user_env, "needy", "import never_installed")
    user_env.write("space/sdk/__init__.py")
    user_env.register("space-sdk", "4.0", module="space")
    compiled(user_env, "spaced", "from space.sdk import gone")
    plain(user_env, "old_lib", "", "1.5")
    for name, versions in (("one", ">=2"), ("two", "<3,>=2.6")):
        plain(user_env, name, "raise ImportError('Old_Lib is too old')", metadata=f"Requires-Dist: old-lib{versions}")
    compiled(user_env, "lost", "from . import _ops", metadata="Requires-Dist: torch").site.joinpath(
        "lost/_ops.so"
    ).unlink()

    Path("../home").mkdir()
    Path("../home/.backend").write_text("torch")
    compiled(user_env, "configured", "import os\nopen(os.path.expanduser('~/.backend'))")
    compiled(user_env, "hidden", "")
    Path("hidden.py").write_text("raise SystemExit('a script of the user')")

    required = [
        f"--require={path.name.split('-')[0]}" for path in user_env.site.glob("*-info") if "hidden" not in path.name
    ]
    required = [name for name in required if name.partition("=")[2] not in ("rotten", "segv", "outdated")]
    result = command.check("--python", user_env.python, *required, env={**NO_GPU, "HOME": Path("../home").resolve()})
    found = findings(result)
    assert len(result.errors) == len(found)
    assert {name: each["summary"] for name, each in found.items()} == {
        "rotten": "Importing rotten 1.0 fails.",
        "segv": "Importing segv 1.0 crashes.",
        "caller": "Importing caller 1.0 fails.",
        "pinned": "pinned 3.0 is not the version that pins needs.",
        "outdated": "outdated 1.0 does not work with helper 2.0.",
        "asserts": "asserts 1.0 does not work with helper 2.0.",
        "spaced": "spaced 1.0 does not work with space-sdk 4.0.",
        "old-lib": "old-lib 1.5 is not the version that one and two need.",
        "lost": "Files of lost 1.0 are missing.",
        "needy": "Importing needy 1.0 fails.",
    }
    assert found["rotten"]["cites"] == ["import first", "import second"]
    assert "install 'pinned<3'" in found["pinned"]["fix"]
    assert "old-lib>=2,<3,>=2.6" in found["old-lib"]["fix"]
    assert "never_installed" in found["needy"]["fix"]
    assert result.step("import healthy")["status"] == "passed"


@pytest.mark.slow
def test_a_hang_is_pinned_too_and_a_culprit_stops_the_job_that_requires_its_victim(user_env):
    plain(user_env.add_working_torch(), "sleeper", "import time\ntime.sleep(600)")
    plain(user_env, "rotten", "1 / 0")
    compiled(user_env, "waits", "import sleeper")
    compiled(user_env, "victim", "import rotten")
    result = command.check("--python", user_env.python, "--timeout", 15, "--require", "victim", env=NO_GPU)
    assert result.errors == [("extension-import-failed", "rotten")]
    assert result.finding("step-timed-out")["package"] == "sleeper"


def test_imports_compile_nothing_leave_nothing_and_show_a_fall_back(user_env, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    Path("settings.txt").write_text("mine")
    Path("kernel.c").write_text("int x;")
    untidy = """
import os, subprocess
assert open("settings.txt").read() == "mine"
os.makedirs(os.path.expanduser("~/.untidy"))
os.makedirs(os.environ["XDG_CACHE_HOME"] + "/untidy")
open("untidy.log", "w").close()
subprocess.run("touch from-a-program ~/from-a-program; c++ --version", shell=True, check=True)
"""
    compiled(user_env.add_working_torch(), "untidy", untidy)
    compiled(user_env, "writes", "open('settings.txt', 'w')")
    compiled(user_env, "jit", "from torch.utils.cpp_extension import load\nload('x', ['kernel.c'])")
    rebuild = "try:\n    from . import _ops\nexcept ImportError:\n    import os\n    os.system('ninja')"
    compiled(user_env, "rebuilds", rebuild)
    compiled(user_env, "builds", "import subprocess\nsubprocess.run(['cc', '-c', 'kernel.c'])")
    compiled(user_env, "online", "import sys\nsys.audit('socket.getaddrinfo', 'index.invalid', 443, 0, 0, 0)")
    compiled(user_env, "wants_gpu", "raise RuntimeError('Found no NVIDIA driver on your system.')")
    compiled(user_env, "preloads", LOAD + PRELOADS)
    user_env.place("preloads/libpre.so", shared("libpre.so", "", shared("libnvidia-encode.so.1")))
    tolerant = "try:\n    load({!r})\nexcept OSError:\n    pass\n".format
    compiled(user_env, "falls_back", "try:\n    from . import _ops\nexcept ImportError:\n    pass")
    compiled(user_env, "gives_up", "import logging\nlogging.warning('Skipping the cpp extensions of gives_up')")
    compiled(user_env, "hub", "import logging\nlogging.warning('Failed to load a kernel from the repository org/hub')")
    compiled(user_env, "lazy", "import logging\nlogging.warning('Could not find a font')")
    compiled(
        user_env, "tries", LOAD + tolerant("core7.so") + tolerant("absent.so") + "load('core6.so')", file="core6.so"
    )
    user_env.write("tries/core7.so", "for another FFmpeg")

    stale = "namespace torch { struct Library { void _def() &; }; } void f() { torch::Library l; l._def(); }"
    init = "try:\n    from . import _C\nexcept ImportError:\n    pass"
    user_env.add_extension("named-like-torchs", source=stale, init=init, file=f"_C{SUFFIX}")

    variables = {**NO_GPU, "HOME": home, "XDG_CACHE_HOME": home / "cache"}
    result = command.check("--python", user_env.python, env=variables)
    assert {name: each["id"] for name, each in findings(result).items()} == {
        **dict.fromkeys(["writes", "jit", "builds", "online", "wants-gpu", "preloads"], "import-skipped"),
        **dict.fromkeys(["falls-back", "gives-up"], "extension-not-loaded"),
        "rebuilds": "extension-import-failed",
        "named-like-torchs": "extension-torch-mismatch",
    }
    assert result.step("import untidy")["status"] == "passed"
    assert [
        path for path in home.rglob("*") if path.name != "cache" and "envdoctor" not in path.relative_to(home).parts
    ] == []
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"settings.txt": "mine", "kernel.c": "int x;"}
    loaded = {package["name"]: package["loaded_files"] for package in result.facts["packages"]}
    assert (loaded["tries"], loaded["lazy"]) == (["tries/core6.so"], [])


@pytest.mark.slow
def test_a_required_submodule_is_imported_and_its_distribution_is_blamed(user_env):
    user_env.add_working_torch().write("lazy/fine.py")
    user_env.write("lazy/rotten.py", "1 / 0")
    plain(user_env, "lazy", "")
    result = command.check(
        "--python", user_env.python, "--require", "lazy.fine", "--require", "lazy.rotten", env=NO_GPU
    )
    assert result.errors == [("extension-import-failed", "lazy")]
    assert result.step("import lazy.fine")["status"] == "passed"


def test_a_file_named_like_a_standard_module_is_blamed_only_where_an_import_meets_it(user_env):
    user_env.add_torch(init="from calendar import timegm")
    Path("wave.py").write_text("")
    assert "standard-module-hidden" not in command.check("--python", user_env.python, env=NO_GPU).ids
    Path("calendar.py").write_text("")
    result = command.check("--python", user_env.python, env=NO_GPU)
    assert result.ids == ["standard-module-hidden"]
    assert result.finding("standard-module-hidden")["summary"].startswith(str(Path("calendar.py").resolve()))


def test_a_file_of_zeros_is_mended_by_the_same_release(user_env):
    user_env.add_working_torch()
    plain(user_env, "lazy", "\0" * 64, version="1.4")
    result = command.check("--python", user_env.python, "--require", "lazy", env=NO_GPU)
    assert "lazy==1.4" in findings(result)["lazy"]["fix"]
