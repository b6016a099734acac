"""Shared-flag cases: submissions grouped so that repeats count once, and as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field

from .api import rfc3339

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass(frozen=True)
class Party:
    """A challenge or an account. The id tells apart two that have one name."""

    id: str
    name: str


@dataclass(frozen=True)
class Submission:
    at: int
    challenge: Party
    team: Party
    player: Party
    owner: Party


@dataclass
class Case:
    """All submissions by one team of one other team's flag for one challenge."""

    first: Submission
    last_at: int
    count: int = 0
    players: list[str] = field(default_factory=list)


def group(submissions: Iterable[Submission]) -> list[Case]:
    """The newest case first. A repeat does not make a case newer."""
    cases: dict[tuple[str, str, str], Case] = {}
    for one in sorted(submissions, key=lambda it: it.at):
        case = cases.setdefault((one.challenge.id, one.team.id, one.owner.id), Case(one, one.at))
        case.last_at, case.count = one.at, case.count + 1
        if one.player.id != one.team.id and one.player.name not in case.players:
            case.players.append(one.player.name)
    return list(reversed(cases.values()))


def as_csv(cases: Iterable[Case]) -> str:
    output = io.StringIO()
    # Every cell is quoted, as some spreadsheets also split at a semicolon.
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    parties = ["challenge", "team", "team_id", "players", "owner", "owner_id"]
    writer.writerow(["first", "last", "count", *parties])
    for case in cases:
        team, owner, players = case.first.team, case.first.owner, ", ".join(case.players)
        names = [case.first.challenge.name, team.name, team.id, players, owner.name, owner.id]
        times = [rfc3339(case.first.at), rfc3339(case.last_at)]
        writer.writerow([*times, case.count, *map(_as_text, names)])
    # Without a byte order mark, Excel does not read it as UTF-8.
    return "\ufeff" + output.getvalue()


def _as_text(cell: str) -> str:
    is_formula = cell.lstrip().startswith(FORMULA_STARTS) or cell.startswith(("\t", "\r", "\n"))
    return f"'{cell}" if is_formula else cell
