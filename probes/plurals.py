"""An amount with its noun, for the doctor's messages and the workers' alike."""


def count(amount: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "x", "ch")) else "s")
    return f"{amount:,} {noun if amount == 1 else plural}"
