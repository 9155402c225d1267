"""Is it the machine, the install or my data? Known-answer probes for PyTorch and its compiled extensions."""

TYPE_CHECKING = False  # importing typing for this would be most of the cost of importing envdoctor
if TYPE_CHECKING:
    from .checking.checkup import check
    from .inputs.watching import watch
    from .interactive import check_data, explain
    from .model.report import Report
    from .report.store import load

__version__ = "0.1.0"
__all__ = ["Report", "check", "check_data", "explain", "load", "watch"]

_HOMES = {
    "Report": ".model.report",
    "check": ".checking.checkup",
    "check_data": ".interactive",
    "load": ".report.store",
    "watch": ".inputs.watching",
}


def __getattr__(name: str) -> object:
    import importlib

    if name == "explain":  # a package, which can be called
        return importlib.import_module(".explain", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
