"""Turns a recording into a reference that the robot can follow."""

from dataclasses import replace

import numpy as np

from footfall_env_core.clips.clip import Clip, Repair
from footfall_env_core.clips.repair import noise, report
from footfall_env_core.clips.repair.contacts import find_contacts
from footfall_env_core.clips.repair.grounding import ground, raise_out_of_ground
from footfall_env_core.clips.repair.overlaps import separate
from footfall_env_core.clips.repair.skeleton import Skeleton


def repair_clip(clip: Clip, skeleton: Skeleton, fps: float) -> Clip:
    """The clip at `fps`: despiked, smoothed, within its limits, grounded and clear of itself.

    A clip that needs no repair, or has had one, is only resampled.
    """
    recorded = clip.resampled(fps)
    if clip.repair is not None:
        return recorded
    # Spikes are found at the clip's own rate, before resampling smears them.
    qpos, spikes = noise.despike(clip.qpos, clip.fps)
    despiked = replace(clip, qpos=qpos).resampled(fps).qpos
    smoothed = noise.smooth(despiked, fps)
    limited = smoothed.copy()
    limited[:, 7:] = np.clip(smoothed[:, 7:], skeleton.low, skeleton.high)
    contacts = find_contacts(limited, fps, skeleton)
    grounded = ground(limited, contacts, fps, skeleton)
    separated = separate(grounded, fps, skeleton)
    repaired = replace(recorded, qpos=raise_out_of_ground(separated, fps, skeleton))
    if report.is_negligible(recorded, repaired, skeleton):
        return replace(recorded, repair=Repair((), None))
    changes = (
        *report.spikes(clip, qpos, spikes),
        *report.smoothing(despiked, smoothed),
        *report.limits(smoothed, limited, clip.joint_names),
        *report.grounding(limited, repaired.qpos, contacts, fps, skeleton),
        *report.overlaps(grounded, separated, skeleton),
        *report.overall(recorded, repaired, skeleton),
    )
    return replace(repaired, repair=Repair(changes, clip))
