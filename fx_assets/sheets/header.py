"""Finding the header among a file's first rows, and the column for each role in it."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fx_assets.errors import plain
from fx_assets.sheets import Unreadable, dates, numbers
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.table import Cell, is_empty, text_of

# What a role's column may be called if the user does not name it. Any other goes by its own name.
USUAL_NAMES = {
    "currency": ("currency", "ccy", "currency code"),
    "day": ("day", "date"),
    "due": ("due", "due date", "maturity", "value date"),
}

Rows = Sequence[Sequence[Cell]]


class NoHeader(Unreadable):
    """No row has the columns that are needed."""


class Header(NamedTuple):
    # The position of the table's first row, which is a line if the file has no names.
    row: int
    has_names: bool
    roles: dict[str, int]
    width: int


def shown(cell: Cell) -> str:
    """Names such as Währung and errors such as #DIV/0! are harmless, and must be recognisable."""
    text = text_of(cell)
    return text if re.fullmatch(r"[\w #!?$€£%().,:<>/-]{1,40}", text) else plain(text)


def name_of(cell: Cell) -> str:
    return " ".join(text_of(cell).casefold().replace("_", " ").split())


class Search:
    """The roles to look for. One that is optional is needed too once the user has named it."""

    def __init__(self, layout: Layout, needed: Collection[str], optional: Collection[str] = ()):
        self._layout = layout
        optional = [role for role in optional if not layout.denies(role)]
        given = {role: layout.columns.get(role) for role in (*needed, *optional)}
        self._needed = [role for role, name in given.items() if name or role in needed]
        self._names = {
            role: (name_of(name),) if name else USUAL_NAMES.get(role, (role,))
            for role, name in given.items()
        }
        self._numbers = {
            role: int(name) - 1
            for role, name in given.items()
            if name and re.fullmatch(r"[1-9][0-9]{0,4}", name)
        }

    def best(self, tops: Mapping[str, Rows]) -> dict[str, tuple[int, bool]]:
        """Of the first rows of several sheets, or of several ways to split a text, those that fit
        best. Each comes with the position of its first row, and whether that has names."""
        named = {key: found for key, rows in tops.items() if (found := self._by_names(rows))}
        fits = named or {
            key: found for key, rows in tops.items() if (found := self._by_lines(rows))
        }
        if not fits:
            raise NoHeader(self._why_absent([row for rows in tops.values() for row in rows]))
        most = max(score for score, _, _ in fits.values())
        return {key: (row, names) for key, (score, row, names) in fits.items() if score == most}

    def header(self, rows: Rows, row: int, has_names: bool) -> Header:
        names = [name_of(cell) for cell in rows[row]] if has_names else []
        if has_names and self._absent(rows[row]):
            raise NoHeader(self._why_absent([rows[row]]))
        roles = {}
        for role in self._names:
            matches = [n for n, name in enumerate(names) if name in self._names[role]]
            if role == "day" and len(matches) > 1:
                # Beside a column Date, a column Day often has the weekday.
                below = rows[row + 1 :]
                matches = [n for n in matches if any(reads(role, r, n) for r in below)] or matches
            if len(matches) > 1:
                both = " and ".join(f"'{shown(rows[row][n])}' in column {n + 1}" for n in matches)
                advice = f"give the right number with --{role}" if self._has_option(role) else ""
                raise Unreadable(
                    f"has {both}, which could each be the {role}; {advice or 'rename one'}"
                )
            if matches or role in self._numbers:
                roles[role] = matches[0] if matches else self._numbers[role]
        if len(set(roles.values())) < len(roles):
            raise Unreadable(f"needs a column of its own for each of {', '.join(roles)}")
        return Header(row, has_names, roles, len(rows[row]))

    def lacking(self, roles: Sequence[str], names: Sequence[Cell]) -> str:
        """Completes 'The file ...' for a header without these roles."""
        wanted = " or ".join(f"'{shown(self._names[role][0])}'" for role in roles)
        found = ", ".join([shown(cell) for cell in names if not is_empty(cell)][:20])
        options = " and ".join(f"--{role}" for role in roles if self._has_option(role))
        for_all = " and ".join(filter(None, map(self._layout.for_every_line.get, roles)))
        advice = f"; give its name or number with {options}" if options else ""
        other_way = f", or one for every line with {for_all}" if for_all else ""
        return f"has no column {wanted}, only {found}{advice}{other_way}"

    def _has_option(self, role: str) -> bool:
        return role in self._layout.columns

    def _named(self, row: Sequence[Cell]) -> list[str]:
        """A number within the row's width may be any line's cell, so it shows no header."""
        names = set(map(name_of, row))
        return [
            role
            for role, own in self._names.items()
            if not names.isdisjoint(own) and self._numbers.get(role, len(row)) >= len(row)
        ]

    def _absent(self, row: Sequence[Cell]) -> list[str]:
        named = self._named(row)
        return [
            r for r in self._needed if r not in named and self._numbers.get(r, len(row)) >= len(row)
        ]

    def _is_header(self, row: Sequence[Cell]) -> bool:
        named = self._named(row)
        if not named or self._absent(row):
            return False
        # The name of an optional column alone may be a title's, as in 'Currency, EUR'.
        return not set(named).isdisjoint(self._needed) or self._is_filled(row)

    def _is_filled(self, row: Sequence[Cell]) -> bool:
        return all(n < len(row) and not is_empty(row[n]) for n in self._numbers.values())

    def _by_names(self, rows: Rows) -> tuple[int, int, bool] | None:
        """A title such as 'Amount, 500' has a name too, but also a figure."""
        fitting = [
            (len(self._named(row)), not any(numbers.amount(text_of(cell)) for cell in row), -n)
            for n, row in enumerate(rows)
            if self._is_header(row)
        ]
        if not fitting:
            return None
        score, _, position = max(fitting)
        return score, -position, True

    def _by_lines(self, rows: Rows) -> tuple[int, int, bool] | None:
        """With only numbers for columns, the names are in the row above the lines, or nowhere."""
        if set(self._needed) - self._numbers.keys():
            return None
        read = [self._read(row) for row in rows]
        lines = [n for n, row in enumerate(rows) if all(read[n]) and not self._absent(row)]
        if not lines:
            return None
        first = lines[0]
        for above in reversed(range(first)):
            row = rows[above]
            is_line = any(read[above]) or self._lacks_only_a_figure(row, rows[first])
            if is_line and not self._absent(row):
                first = above
            elif not all(map(is_empty, row)):
                if self._is_filled(row):
                    return len(lines), above, True
                break
        return len(lines), first, False

    def _read(self, row: Sequence[Cell]) -> list[bool]:
        """Whether the row has its figure and its day, as far as their columns are numbered."""
        found = []
        for roles in (("amount", "minus", "rate"), ("day",)):
            numbered = [role for role in roles if role in self._numbers]
            if numbered:
                found.append(any(reads(role, row, self._numbers[role]) for role in numbered))
        return found

    def _lacks_only_a_figure(self, row: Sequence[Cell], line: Sequence[Cell]) -> bool:
        """As a credit does, which has its amount in the column beside the debits."""
        cells, usual = ([cell for cell in each if not is_empty(cell)] for each in (row, line))
        has_number = any(numbers.amount(text_of(cell)) for cell in cells)
        return has_number and len(cells) >= len(usual) and not self._is_filled(row)

    def _why_absent(self, rows: Rows) -> str:
        filled = [row for row in rows if not all(map(is_empty, row))]
        if not filled:
            return "is empty"
        nearest = max(filled, key=lambda row: (-len(self._absent(row)), len(row)))
        if not self._absent(nearest):
            options = " and ".join(f"--{role} {n + 1}" for role, n in self._numbers.items())
            return f"has no line in its first rows that can be read with {options}"
        # An optional column may be there under another name, so its option is worth a mention.
        optional = [r for r in self._names if r not in self._needed and self._has_option(r)]
        unnamed = [
            r for r in optional if r in ("currency", "due") and r not in self._named(nearest)
        ]
        return self.lacking([*self._absent(nearest), *unnamed], nearest)


def reads(role: str, row: Sequence[Cell], column: int) -> bool:
    text = text_of(row[column]) if column < len(row) else ""
    if role == "currency":
        return len(text.strip()) == 3
    return dates.is_date(text) if role == "day" else bool(numbers.amount(text))
