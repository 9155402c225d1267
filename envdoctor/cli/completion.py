"""The values that the shell offers for an option."""


def targets(incomplete: str) -> list[str]:
    """Card names, with hyphens for spaces so that none needs quoting."""
    from ..tables.gpus import CARDS

    names = [name.replace(" ", "-") for name in CARDS]
    if incomplete == incomplete.lower():
        names = [name.lower() for name in names]
    return sorted(name for name in names if name.startswith(incomplete))


def finding_ids(incomplete: str) -> list[str]:
    from ..judge import KINDS

    return sorted(kind for kind in KINDS if kind.startswith(incomplete))
