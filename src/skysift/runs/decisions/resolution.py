"""Resolves every author's saved positions to objects of this run, and finds where authors disagree."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

lazy from scipy.cluster.hierarchy import DisjointSet

from skysift.runs.decisions.positions import ComponentIndex
from skysift.runs.label_consensus import Annotation, format_author
from skysift.runs.label_entry import get_author_key, split_positions


class Decision(NamedTuple):
    """One resulting object: the first rows of the objects that form it, and the components that it loses."""

    rows: tuple[int, ...]
    detached: tuple[int, ...]


@dataclass
class Resolution:
    """The decisions to apply, and the reasons for which others are not applied, by an object's first row."""

    decisions: list[Decision] = field(default_factory=list)
    problems: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    disputed_rows: set[int] = field(default_factory=set)


class _AuthorDecisions:
    def __init__(self, author: str) -> None:
        self.name = format_author(author)
        self.groups = DisjointSet()
        self.detached = defaultdict[int, set[int]](set)

    def get_decision(self, row: int) -> Decision:
        rows = sorted(self.groups.subset(row))
        return Decision(tuple(rows), tuple(sorted(item for row in rows for item in self.detached[row])))


def resolve_decisions(index: ComponentIndex, annotations: Mapping[int, Annotation]) -> Resolution:
    """Return the decisions in ``annotations``, which are by row, that no other author contradicts.

    An author with no decision about an object abstains. All others must arrive at the same object.
    """
    resolution, all_groups, authors = Resolution(), DisjointSet(), dict[str, _AuthorDecisions]()
    for annotated_row, annotation in annotations.items():
        row = int(index.run.row_groups.first_rows[annotated_row])
        for author, entry in annotation.entries.items():
            positions = [(text, True) for text in split_positions(entry.joined)]
            positions += [(text, False) for text in split_positions(entry.detached)]
            for position, is_join in positions:
                component = index.find_component(row, position) if index.get_members(row) else None
                if component is None:
                    resolution.problems[row].append(
                        f"{format_author(author)}'s position {position[:60]!r} matches no component"
                    )
                    continue
                other_row = index.get_row(component)
                if is_join == (other_row == row):  # A new search has already joined or separated them.
                    continue
                own = authors.setdefault(get_author_key(author), _AuthorDecisions(author))
                for groups in (own.groups, all_groups):
                    groups.add(row)
                    groups.add(other_row)
                    groups.merge(row, other_row)
                if not is_join:
                    own.detached[row].add(component)

    for rows in all_groups.subsets():
        proposals = {
            (own.name, own.get_decision(row)) for own in authors.values() for row in rows if row in own.groups
        }
        decision, *others = {decision for _, decision in proposals}
        if others:
            texts = (f"{name}: {describe_decision(index, item)}" for name, item in sorted(proposals))
            resolution.disputed_rows |= rows
            problem = f"authors disagree ({'; '.join(texts)})"
        elif len(decision.detached) == sum(len(index.get_members(row)) for row in rows):
            problem = "every component is detached"
        else:
            resolution.decisions.append(decision)
            continue
        for row in rows:
            resolution.problems[row].append(problem)
    return resolution


def describe_decision(index: ComponentIndex, decision: Decision) -> str:
    """Return text such as ``"joined A + B, detached 150.1000000 +2.2000000"``."""
    names = index.run.table["name"].value[list(decision.rows)].tolist()
    parts = [f"joined {' + '.join(names)}"] if names[1:] else []
    return ", ".join(parts + [f"detached {index.format_position(item)}" for item in decision.detached])
