"""Finds a skeleton's legs and arms from its tree, its proportions and how it moves.

Names only break ties, and are checked against the sides that the geometry gives.
"""

import re
from itertools import combinations
from typing import NamedTuple

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.formats.bvh_file import Joint
from footfall_env_core.clips.retargeting.geometry import across, length, unit
from footfall_env_core.clips.retargeting.skeleton_map import Limb, Limbs, ancestors, ask_for_map

_SAMPLES = 200  # frames
_SHORTEST_LIMB = 0.35  # of the legs
_TWIN_RATIO = 0.8
_LONGEST_CHAIN = 16  # joints
# A choice of joints costs the sum of the squared logarithms of its proportions over the usual ones.
_WORST_COST, _LEAST_MARGIN, _NAME_BONUS = 1.0, 0.1, 0.15
_STRETCH_COST = 20.0  # for a bone's spread in length, as a share of it
_SKIP_COST = 0.25  # for each joint within a bone, such as a twist bone
_CLEAR_LEAD = 0.02  # of a leg's length, by which knees or toes must be ahead
_NAMES = (
    re.compile(r"hip|thigh|up(per)?_?(leg|arm)|femur|shoulder|shldr|humerus|(left|right)arm"),
    re.compile(r"knee|shin|calf|tibia|elbow|radius|(fore|low|lower)_?(leg|arm)|(left|right)leg"),
    re.compile(r"(ankle|foot|wrist|hand)(?!\w{3})"),
)

Chain = list[int]  # joints, each the parent of the next


class _Choice(NamedTuple):
    limbs: tuple[Limb, Limb]
    size: float  # the length of its two bones
    is_clear: bool


def find_limbs(joints: list[Joint], positions: Doubles) -> Limbs:
    """Raises InputError, with a map to edit, if anything is in doubt."""
    positions = positions[:: max(1, len(positions) // _SAMPLES)]
    pairs = _twin_chains(joints, positions)
    if len(pairs) < 2:
        raise ask_for_map("it has no pair of legs and pair of arms to be found.", Limbs(), joints)
    # The legs branch off nearer the root, as the hips carry the spine.
    leg_chains, arm_chains = sorted(pairs[:2], key=lambda pair: len(ancestors(joints, pair[0][0])))
    legs = _choose_joints(leg_chains, joints, positions, None)
    arms = _choose_joints(arm_chains, joints, positions, legs.size)
    if not (legs.limbs[0] and arms.limbs[0]):
        raise ask_for_map("its limbs have too few joints.", Limbs(), joints)
    hips, shoulders = (_span(positions, each.limbs) for each in (legs, arms))
    agreement = float(np.vecdot(unit(hips), unit(shoulders)).mean())
    limbs = Limbs(*legs.limbs, *arms.limbs[:: 1 if agreement > 0 else -1])
    seen, named = handedness(limbs, joints, positions), _named_sides(limbs, joints)
    if (seen or sum(named)) < 0:
        limbs = Limbs(limbs.right_leg, limbs.left_leg, limbs.right_arm, limbs.left_arm)
    if len(pairs) > 2:
        cause = f"it has {len(pairs)} pairs of limbs."
    elif not (legs.is_clear and arms.is_clear and abs(agreement) > 0.3):
        cause = f"the joints of its {'arms' if legs.is_clear else 'legs'} are in doubt."
    elif not (seen or named):
        cause = "neither its names nor its knees and toes tell left from right."
    elif len((named | {seen}) - {0}) > 1:
        cause = (
            "its names and its knees and toes disagree on which side is left. "
            "The map follows the body. If the file is a mirror image, swap the map's sides."
        )
    else:
        return limbs
    raise ask_for_map(cause, limbs, joints)


def handedness(limbs: Limbs, joints: list[Joint], positions: Doubles) -> int:
    """1 if the knees and toes point ahead with these sides, -1 if behind, and 0 if unclear."""
    leads = np.zeros(2)
    left = _span(positions, (limbs.left_leg, limbs.right_leg))
    for leg in (limbs.left_leg, limbs.right_leg):
        hip, knee, ankle = positions[:, leg].swapaxes(0, 1)
        size = 2 * np.median(length(knee - hip) + length(ankle - knee))
        toe = tip_of(leg[2], joints, positions)
        for index, (lead, up) in enumerate(((knee, hip - ankle), (toe, knee - ankle))):
            ahead = unit(np.cross(left, up))
            leads[index] += np.vecdot(across(lead - ankle, up), ahead).mean() / size
    return int(np.sign(np.sum(np.sign(leads) * (np.abs(leads) > _CLEAR_LEAD))))


def tip_of(end: int, joints: list[Joint], positions: Doubles) -> Doubles:
    """The middle of the toes or fingers beyond an ankle or a wrist, or else that joint."""
    beyond = [joint for joint in range(end, len(joints)) if end in ancestors(joints, joint)]
    return np.asarray(positions[:, beyond or [end]].mean(axis=1))


def _twin_chains(joints: list[Joint], positions: Doubles) -> list[tuple[Chain, Chain]]:
    """Pairs of long branches from one joint that are alike in length, the longest first."""
    parents = [joint.parent for joint in joints]
    bones = np.median(length(positions - positions[:, parents]), axis=0)
    chains: list[Chain] = [[joint] for joint in range(len(joints))]
    children: list[list[int]] = [[] for _ in joints]
    reach = np.zeros(len(joints))  # down the longest chain from each joint
    for joint in range(len(joints) - 1, 0, -1):
        children[parent := parents[joint]].insert(0, joint)
        if (size := bones[joint] + reach[joint]) > reach[parent]:
            reach[parent], chains[parent] = size, [parent, *chains[joint]]
    # The scale is that of the longest twins, since a root may stay behind, far from the hips.
    seconds = [sorted(reach[each])[-2] for each in children if len(each) > 1]
    shortest = _SHORTEST_LIMB * max(seconds, default=0.0)
    pairs = []
    trunk: set[int] = set()
    for fork in reversed(range(len(joints))):
        limbs = [child for child in children[fork] if child not in trunk]
        limbs = sorted((child for child in limbs if reach[child] > shortest), key=reach.__getitem__)
        while len(limbs) > 1:
            longest = limbs.pop()
            if reach[limbs[-1]] > _TWIN_RATIO * reach[longest]:
                pairs.append((chains[limbs.pop()], chains[longest]))
                trunk.update((fork, *ancestors(joints, fork)))
    return sorted(pairs, key=lambda pair: -reach[pair[0][0]])


def _choose_joints(
    chains: tuple[Chain, Chain], joints: list[Joint], positions: Doubles, leg_size: float | None
) -> _Choice:
    """The three joints of twin chains that are most like a leg's or, with `leg_size`, an arm's."""
    twins = np.array(list(zip(*chains, strict=False))[:_LONGEST_CHAIN]).T
    points = positions[:, twins]
    spans = length(points[:, :, :, None] - points[:, :, None])
    apart, spread = spans.mean(axis=(0, 1)), spans.std(axis=0).mean(axis=0)
    # Some trackers' bones change in length, which is no sign of a joint within them.
    own = np.append(0, np.diagonal(spread, 1).cumsum())
    stretches = (spread - (own - own[:, None])).clip(min=0)
    widths = length(points[:, 0] - points[:, 1]).mean(axis=0)
    bones = np.append(np.diagonal(apart, 1), np.inf)
    # Of joints in one place, the last carries the next bone.
    places = np.flatnonzero(bones > 0.01 * apart.max()).tolist()
    parents = [joint.parent for joint in joints]
    # Each place starts at the first of its joints. A twist bone has one child, and a wrist several.
    firsts = dict(zip(places, [0, *(place + 1 for place in places)], strict=False))
    groups = {place: twins[0, first : place + 1] for place, first in firsts.items()}
    forks = {place for place in places if any(parents.count(j) > 1 for j in groups[place])}
    names = {place: " ".join(joints[j].name.lower() for j in groups[place]) for place in places}
    costs = {}
    for top, middle, end in combinations(places, 3):
        upper, lower = apart[top, middle], apart[middle, end]
        if min(upper, lower) == 0:
            continue
        size = upper + lower
        if leg_size is None:
            beyond = bones[end:-1].sum()
            ratios = [(upper / lower) ** 2, (size + beyond) ** 2 / (1.22 * size) ** 2]
            ratios.append((widths[top] / size + 0.1) / 0.33)
        else:
            ratios = [(upper / lower / 1.22) ** 1.5, (size / leg_size / 0.62) ** 1.5]
            ratios.append((widths[top] / leg_size + 0.1) / 0.52)
        stretch = stretches[top, middle] / upper + stretches[middle, end] / lower
        roles = zip(_NAMES, (top, middle, end), strict=True)
        hits = sum(bool(pattern.search(names[place])) for pattern, place in roles)
        skipped = sum(1 + 2 * (at in forks) for at in places if top < at < end and at != middle)
        cost = np.sum(np.log(ratios) ** 2) + _STRETCH_COST * stretch
        cost += _SKIP_COST * skipped - _NAME_BONUS * hits
        costs[top, middle, end] = cost, size
    if not costs:
        return _Choice(((), ()), 1.0, False)
    best = min(costs, key=costs.__getitem__)
    cost, size = costs.pop(best)
    margin = min((other for other, _ in costs.values()), default=np.inf) - cost
    top, middle, end = best
    if leg_size is not None:  # Fingers may start in the wrist's own place.
        end = firsts[end]
    first, second = (tuple(chain[[top, middle, end]].tolist()) for chain in twins)
    return _Choice((first, second), size, cost < _WORST_COST and margin > _LEAST_MARGIN)


def _span(positions: Doubles, limbs: tuple[Limb, Limb]) -> Doubles:
    """From the second limb's top to the first's."""
    return positions[:, limbs[0][0]] - positions[:, limbs[1][0]]


def _named_sides(limbs: Limbs, joints: list[Joint]) -> set[int]:
    """1 if any pair of names agrees with these sides, and -1 if any has them swapped."""
    votes = set()
    pairs = zip(limbs.left_leg + limbs.left_arm, limbs.right_leg + limbs.right_arm, strict=True)
    for pair in pairs:
        left, right = (joints[joint].name.lower() for joint in pair)
        for vote, first, second in ((1, left, right), (-1, right, left)):
            if _is_left_of(first, second):
                votes.add(vote)
    return votes


def _is_left_of(first: str, second: str) -> bool:
    """Whether one name becomes the other when a "left" or an "l" changes sides."""
    return any(
        first[: at.start()] + ("r" if at[0] == "l" else "right") + first[at.end() :] == second
        for at in re.finditer("left|l", first)
    )
