"""Prints the syntax error of each file, if it has one, and then a NUL."""

import sys


def fault(path: str) -> str:
    try:
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        return f"?{error}"
    return ""


for name in sys.argv[1:]:
    print(fault(name), end="\0")
