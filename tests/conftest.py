import os
import sys
from pathlib import Path

import pytest

from . import standin
from .support import command
from .support.user_envs import UserEnv, borrow_packages


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Most tests wait on child processes, so use every core, unless told otherwise. A real GPU is taken in turn."""
    if (
        getattr(config.option, "numprocesses", 0) is None
        and config.option.markexpr != "gpu"
        and not hasattr(config, "workerinput")
    ):
        config.option.numprocesses = min(8, os.cpu_count())


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` needs only pytest, so it must not import the other tests' libraries."""
    other = collection_path.name.startswith("test_") and collection_path.parent.name != "hardware"
    return True if other and config.option.markexpr == "gpu" else None


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return standin.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def machine(driver, tmp_path):
    """machine("gpus=2 fault@1=flip") gives the environment variables of such a machine."""
    return lambda scenario="", **more: {**standin.variables(driver, tmp_path / "state", scenario), **more}


@pytest.fixture
def user_env(tmp_path):
    return UserEnv(tmp_path / "env")


@pytest.fixture
def overlay(user_env):
    """An environment that borrows this one's torch and pip."""
    user_env.remove_pip()
    borrow_packages(user_env.site)
    return user_env


@pytest.fixture(scope="session")
def still_env(tmp_path_factory):
    """Has the files of a healthy CUDA torch, for --quick. Tests must not change it."""
    return UserEnv(tmp_path_factory.mktemp("still")).add_torch()


@pytest.fixture(scope="session")
def live_env(tmp_path_factory):
    """Has a torch that runs on the stand-in GPUs, and a torch_cluster. Tests must not change it."""
    user_env = UserEnv(tmp_path_factory.mktemp("live")).add_working_torch()
    source = Path(__file__).parent.joinpath("support/fake_cluster.py").read_text()
    return user_env.add_extension("torch-cluster", source="", init=source, file="_rw_cuda.so")


@pytest.fixture
def quick(machine, still_env):
    """quick("gpus=8", "--min-gpus", 8) runs a pre-flight on such a machine."""

    def run(scenario="", *arguments, **variables):
        return command.check("--quick", "--python", still_env.python, *arguments, env=machine(scenario, **variables))

    return run


@pytest.fixture
def full(machine, live_env):
    """As `quick`, at the default depth."""

    def run(scenario="", *arguments, **variables):
        return command.check("--python", live_env.python, *arguments, env=machine(scenario, **variables))

    return run


@pytest.fixture
def check(machine):
    """check(environment, "--quick") examines it on a machine that has no GPU."""

    def run(environment, *arguments, **variables):
        return command.check("--python", environment, *arguments, env=machine("gpus=0 nvml=9", **variables))

    return run


@pytest.fixture
def indexes(tmp_path, monkeypatch):
    from .support.indexes import Indexes

    (tmp_path / "indexes").mkdir()
    served = Indexes(tmp_path / "indexes")
    for name, value in served.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), "/usr/bin", "/bin"]))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    yield served
    served.close()


@pytest.fixture
def shop(tmp_path, indexes):
    from .support.repairs import Workshop

    return Workshop(tmp_path / "env", indexes, "uv")


@pytest.fixture(params=["uv", pytest.param("pip", marks=pytest.mark.slow)])
def each_shop(tmp_path, indexes, request):
    from .support.repairs import Workshop

    return Workshop(tmp_path / "env", indexes, request.param)
