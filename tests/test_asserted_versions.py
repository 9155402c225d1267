"""The version ranges that OpenMMLab's toolboxes assert, read from their files."""

import subprocess

import pytest

from envdoctor.gather import packages
from envdoctor.probes.worker import calls

from .support import real
from .support.evidence import also, judged
from .support.files import write

NAMED = """
low, unused = 1, 2
lowest = '2.0.0rc4'
highest = '2.1.0'
found = parse(mmcv.__version__)
assert found >= parse(lowest) and found < parse(highest), 'no'
"""
CHAINED = "assert parse('1.3') <= parse(mmcv.__version__) <= parse('1.8.0')"


@pytest.fixture
def scan(tmp_path):
    def listed(files):
        write(tmp_path, files)
        return packages.read(calls.describe_python()._replace(path=[str(tmp_path)], editable={}), []).packages

    return listed


def toolbox(init, mmcv):
    files = {"mmdet/__init__.py": init, "mmdet-3.0.0.dist-info/METADATA": ""}
    if mmcv:  # as a checkout on the path is, with no metadata
        files |= {"mmcv/__init__.py": "", "mmcv/version.py": f"__version__ = {mmcv!r}"}
    return files


def findings(scan, init, mmcv, **changes):
    return judged(**also(*(each for each in scan(toolbox(init, mmcv)) if each.name == "mmdet")), **changes).findings


@pytest.mark.parametrize(
    ("init", "mmcv", "summary", "wanted"),
    [
        (NAMED, "2.1.0", "refuses mmcv 2.1.0", "'mmcv>=2.0.0rc4,<2.1.0'"),
        (NAMED, "2.0.0rc3", "refuses mmcv 2.0.0rc3", "'mmcv>=2.0.0rc4,<2.1.0'"),
        (NAMED, None, "needs mmcv, which is not installed", "'mmcv>=2.0.0rc4,<2.1.0'"),
        (CHAINED, "2.1.0", "refuses mmcv 2.1.0", "'mmcv-full>=1.3,<=1.8.0'"),
    ],
)
def test_a_refused_or_absent_companion_is_named(scan, init, mmcv, summary, wanted):
    (finding,) = findings(scan, init, mmcv)
    assert (finding.id, finding.severity, finding.summary) == ("companion-mismatch", "error", f"mmdet 3.0.0 {summary}.")
    assert f" {wanted}" in finding.fix.splitlines()[-1]


@pytest.mark.parametrize(
    ("init", "mmcv"),
    [
        (NAMED, "2.0.1"),
        (NAMED, "2.1.0rc1"),
        (CHAINED, "1.8.0+local"),
        (NAMED, "not a version"),
        (NAMED.replace("found =", "highest = '2.3.0'\nfound ="), "2.2.0"),
        (NAMED.replace("assert", "# assert"), "2.2.0"),
        (NAMED.replace("assert", "assert True or"), "2.2.0"),
        ("a = b\nb = a\nassert a < '1'", "2.2.0"),
        ("this is not Python", "2.2.0"),
    ],
)
def test_what_would_not_raise_stays_quiet(scan, init, mmcv):
    assert findings(scan, init, mmcv) == ()


def test_minkowski_engines_binary_is_found_with_no_list_of_files(scan):
    (found,) = scan({"MinkowskiEngine/__init__.py": "", "MinkowskiEngineBackend/_C.so": ""})
    assert [binary.file for binary in found.binaries] == ["_C.so"]


@pytest.mark.conda
@pytest.mark.parametrize(("version", "errors"), [("3.0.0", [("companion-mismatch", "mmdet")]), ("3.3.0", [])])
def test_the_real_mmdet_beside_mmcv_2_1(check, tmp_path, version, errors):
    prefix = real.mix(tmp_path / "mix", "mmcv")
    install = ["pip", "install", "-q", "--no-deps", "--no-compile", "--target", real.site(prefix), f"mmdet=={version}"]
    subprocess.run([real.environment("mmcv") / "bin/python", "-m", *install], check=True)
    for arguments in (["--quick"], ["--require", "mmdet"]):
        assert check(prefix, *arguments).errors == errors
