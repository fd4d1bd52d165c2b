"""How large a plan may be."""

MAX_STEPS = 5_000
MAX_NESTING = 32
MAX_CHARACTERS = 2_000_000

TOO_MANY_STEPS = f"The plan has more than {MAX_STEPS:,} steps."
TOO_DEEP = f"Values are nested more than {MAX_NESTING} deep."
TOO_LONG = f"The plan is longer than {MAX_CHARACTERS:,} characters."
