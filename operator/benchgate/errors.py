"""The two ways in which work stops, shared by every layer."""


class InputError(Exception):
    """What the user supplied is wrong, and trying again cannot help. The CLI exits 2."""


class UnavailableError(Exception):
    """Something that the work needs did not answer; it may later. The CLI exits 3."""
