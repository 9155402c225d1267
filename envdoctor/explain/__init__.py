"""From a log to the likely causes of its first real error."""
