"""Repairs many clips: from the cache where it can, and otherwise in parallel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from footfall_env_core.clips import cache
from footfall_env_core.clips.checks import find_flaws
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.poser import Poser
from footfall_env_core.clips.repair import repair_clip
from footfall_env_core.clips.repair.skeleton import Skeleton
from footfall_env_core.scene import Scene
from footfall_env_core.system.parallel import run_jobs
from footfall_env_core.system.progress import counted_phase


def repair_clips(clips: Sequence[Clip], scene: Scene, fps: float, threads: int) -> list[Clip]:
    """`repair_clip` of each, with the flaws that remain. Equal clips share one repair."""
    scene_key = cache.scene_key(scene)
    keys = [cache.key_of(scene_key, fps, replace(clip, name="")) for clip in clips]
    by_key = dict(zip(keys, clips, strict=True))
    repaired = {key: cache.read(key) for key in by_key}
    if missing := [key for key, clip in repaired.items() if clip is None]:
        with counted_phase("Repairing clips", len(missing)) as advance:

            def keep(index: int, result: Clip) -> None:
                repaired[missing[index]] = result
                cache.write(missing[index], result)
                advance()

            jobs = [(f"repairing {by_key[key].name}", by_key[key]) for key in missing]
            run_jobs(partial(_Repairer, replace(scene), fps), jobs, keep, threads)
        cache.prune()
    return [
        _with_recording(replace(repaired[key], name=clip.name), clip)
        for key, clip in zip(keys, clips, strict=True)
    ]


class _Repairer:
    def __init__(self, scene: Scene, fps: float) -> None:
        self._skeleton, self._poser, self._fps = Skeleton(scene), Poser(scene), fps

    def __call__(self, clip: Clip) -> Clip:
        """The repaired clip, without its recording, which the caller has."""
        clip = _with_recording(repair_clip(clip, self._skeleton, self._fps), None)
        return replace(clip, flaws=tuple(find_flaws(clip, self._poser)))


def _with_recording(clip: Clip, recorded: Clip | None) -> Clip:
    assert clip.repair is not None
    return replace(clip, repair=replace(clip.repair, recorded=recorded if clip.changes else None))
