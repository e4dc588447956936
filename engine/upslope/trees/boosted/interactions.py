"""Which features may meet on one branch of a tree."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Literal, NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Ints
from upslope.errors import InputError, suggestion
from upslope.kernels.jit import helper

InteractionLimits = Literal["no_interactions", "pairwise"] | Sequence[Collection[str | int]] | None
_MOST_ON_A_BRANCH = {"no_interactions": 1, "pairwise": 2}


class Interactions(NamedTuple):
    """A branch tests at most `most` features, and all of them from one group."""

    groups: Flags  # (groups, features)
    most: int
    owners: Ints  # (columns,): the feature that each column to train on stands for

    @classmethod
    def unlimited(cls, n_features: int) -> Self:
        return cls(np.ones((1, n_features), bool), n_features + 1, np.arange(n_features))

    @classmethod
    def of(cls, limits: InteractionLimits, names: Sequence[str]) -> Self:
        """As in scikit-learn, the features that no group lists form one more group."""
        free = cls.unlimited(len(names))
        if limits is None:
            return free
        if isinstance(limits, str) and limits in _MOST_ON_A_BRANCH:
            return free._replace(most=_MOST_ON_A_BRANCH[limits])
        if not _is_list(limits) or not all(map(_is_list, limits)):
            raise InputError(
                f"interaction_cst is {limits!r}. Give 'no_interactions', 'pairwise', or groups of columns "
                "that may interact, such as [['lat', 'long'], ['age']]."
            )
        groups = np.zeros((len(limits) + 1, len(names)), bool)
        for flags, group in zip(groups, limits, strict=False):
            flags[[_position(member, names) for member in group]] = True
        groups[-1] = ~groups.any(axis=0)
        return free._replace(groups=groups)

    def over(self, owners: Ints) -> Self:
        """For a table in which several columns may stand for one feature."""
        return self._replace(owners=np.ascontiguousarray(owners, np.int64))


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _position(member: object, names: Sequence[str]) -> int:
    if isinstance(member, str) and member in names:
        return names.index(member)
    if isinstance(member, Integral) and not isinstance(member, bool) and 0 <= int(member) < len(names):
        return int(member)
    advice = (
        suggestion(member, names) if isinstance(member, str) else f"Positions run from 0 to {len(names) - 1}."
    )
    raise InputError(f"interaction_cst names {member!r}, which is not a column. {advice}")


@helper
def list_allowed(interactions: Interactions, used: Flags, allowed: Flags, listed: Ints) -> int:
    """List the columns that a branch may test after the `used` features, and return their number."""
    n_used = 0
    for feature in range(len(used)):
        allowed[feature], listed[n_used] = used[feature], feature
        n_used += used[feature]
    for group in range(len(interactions.groups) if n_used < interactions.most else 0):
        members, has_all = interactions.groups[group], True
        for place in range(n_used):
            has_all &= members[listed[place]]
        for feature in range(len(used) if has_all else 0):
            allowed[feature] |= members[feature]
    count = 0
    for column in range(len(interactions.owners)):
        listed[count] = column
        count += allowed[interactions.owners[column]]
    return count
