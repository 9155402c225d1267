"""Tools for developing envdoctor. None of them ships in the wheel."""
