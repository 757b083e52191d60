# SPDX-License-Identifier: GPL-2.0-only
"""Print figures, and targets beside them."""

missed = []


def cell(value):
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1}f}"
    return f"{value:,}" if isinstance(value, int) else value


def heading(text):
    print(f"\n== {text}", flush=True)


def table(*rows):
    """The first row heads the columns, and the first column the rows."""
    rows = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for name, *values in rows:
        print(name.ljust(widths[0]),
              *map(str.rjust, values, widths[1:]), sep="  ", flush=True)
    print()


def check(what, met):
    print(f"{'met   ' if met else 'MISSED'}  {what}", flush=True)
    if not met:
        missed.append(what)


def target(what, figure, *, at_least=None, at_most=None, goal=None):
    if at_least is None:
        met, bound = figure <= at_most, f"at most {at_most:g}"
    else:
        met, bound = figure >= at_least, f"at least {at_least:g}"
    if goal is not None:
        bound += f"; goal {goal:g}"
    check(f"{what}: {figure:.{1 if figure >= 10 else 2}f} ({bound})", met)
