"""A stand-in for Python's `pprint`, which prints on one line."""


def pprint(value: object, **_: object) -> None:
    print(repr(value))
