"""Tells of a project manager that would undo a repair, because it keeps the environment as its lock file has it."""

from pathlib import Path

from ..model.plan import PlanStep

#: Each manager, where in a project it keeps environments, and its option to run without reinstalling.
_MANAGERS = (("uv", ".venv", "--no-sync"), ("pixi", ".pixi/envs/*", "--as-is"))


def reminder(prefix: str) -> PlanStep | None:
    for manager, place, option in _MANAGERS:
        if not Path(prefix).match(place):
            continue
        lock_file = Path(prefix).parents[place.count("/")] / f"{manager}.lock"
        if lock_file.exists():
            return PlanStep(
                f"`{manager} run` will put back what {lock_file} lists.",
                "",
                f"Record the new versions with `{manager} add`. Until then, use `{manager} run {option}`.",
                automatic=False,
            )
    return None
