"""The real environments that .ci/environments builds, and broken mixes of them."""

import os
import shutil
import subprocess
from pathlib import Path

HOME = Path(os.environ.get("ENVDOCTOR_ENVIRONMENTS", "/var/tmp/envdoctor-environments"))


def environment(name):
    assert (HOME / name).is_dir(), f"{HOME / name} is missing: run .ci/environments"
    return HOME / name


def site(prefix):
    return max(prefix.glob("lib/python3.*/site-packages"), key=lambda path: len(str(path)))


def mix(folder, base, donor=None, *modules):
    """A virtual environment on top of `base`, with packages copied in from `donor`, as a wrong wheel would put them."""
    subprocess.run(
        [environment(base) / "bin/python", "-m", "venv", "--system-site-packages", "--without-pip", folder], check=True
    )
    for module in modules:
        for source in (site(environment(donor)) / module, *site(environment(donor)).glob(f"{module}-*-info")):
            copy = shutil.copytree(source, site(folder) / source.name)
            if (copy / "INSTALLER").exists():
                (copy / "INSTALLER").write_text("pip")
                (copy / "direct_url.json").unlink(missing_ok=True)
    return folder


def cuda_home():
    """Of the toolkit, which a wrapper on PATH may hide from torch."""
    homes = [os.environ.get("CUDA_HOME"), "/usr/local/cuda", Path(shutil.which("nvcc") or "/bin/nvcc").parents[1]]
    found = next((home for home in homes if home and Path(home, "bin/nvcc").exists()), None)
    assert found, "these tests need the CUDA toolkit"
    return str(found)


def follow(fix, variables):
    """Run the commands of a fix, as its reader would."""
    script = "\n".join(line for line in fix.splitlines() if line.startswith("  "))
    done = subprocess.run(
        ["sh", "-ec", script], env=variables, input="y\n", capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{script}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
