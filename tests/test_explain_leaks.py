"""A log can show that packages came from outside the environment that ran, or went into another."""

import pytest

from envdoctor.explain.weighing import weigh

from .explain_logs import diagnosed

OWN = "/opt/conda/envs/a/lib/python3.11/site-packages"
USERS = "/home/a/.local/lib/python3.11/site-packages"
ROS = "/opt/ros/noetic/lib/python3.8/site-packages"


def through(message, *files, function="<module>"):
    frames = "".join(f'  File "{file}", line 3, in {function}\n    import more\n' for file in ("train.py", *files))
    return f"Traceback (most recent call last):\n{frames}{message}\n"


@pytest.mark.parametrize(("site", "is_foreign"), [(ROS, True), (OWN, False)])
def test_an_import_that_fails_in_the_packages_of_another_python(site, is_foreign):
    log = through("ModuleNotFoundError: No module named 'dial._core'", f"{OWN}/kit/a.py", f"{site}/dial/a.py")
    first = weigh(diagnosed(log), None).causes[0]
    assert (first.id == "packages-of-another-python") == ("unset PYTHONPATH" in first.fix) == is_foreign


def test_a_later_call_is_not_laid_to_that_folder():
    log = through("KeyError: 'lr'", f"{OWN}/kit/a.py", f"{ROS}/dial/a.py", function="forward")
    assert "packages-of-another-python" not in diagnosed(log.replace("import more", "step(x)")).causes


@pytest.mark.parametrize(("site", "is_the_users"), [(USERS, True), (OWN, False)])
def test_a_mixture_with_the_user_site_is_first_tried_without_it(site, is_the_users):
    message = "AttributeError: module 'numpy' has no attribute 'float'"
    log = through(message, f"{OWN}/kit/a.py", f"{site}/numpy/__init__.py")
    assert ("PYTHONNOUSERSITE=1" in weigh(diagnosed(log), None).causes[0].fix) == is_the_users


@pytest.mark.parametrize(("installed", "is_that_one"), [("scikit_learn>=1", True), ("scikit-image", False)])
def test_pip_has_a_module_that_python_lacks(installed, is_that_one):
    log = f"Requirement already satisfied: {installed} in {OWN} (1.4)\n"
    log += through("ModuleNotFoundError: No module named 'sklearn'")
    assert diagnosed(log).causes[0] == ("other-interpreter" if is_that_one else "package-missing")
