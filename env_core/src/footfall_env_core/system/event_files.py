"""Reads the scalars in TensorBoard's event files."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from footfall_env_core.errors import InputError

EVENT_FILES = "events.out.tfevents.*"


class Point(NamedTuple):
    step: int
    seconds: float  # since logging began, without the pauses between launches
    value: float


def read_scalars(folder: Path) -> dict[str, list[Point]]:
    """Each tag's finite values. A resumed run replaces the steps it repeats, as in TensorBoard."""
    launches = [events for path in folder.glob(EVENT_FILES) if (events := list(_events(path)))]
    series: dict[str, list[Point]] = {}
    for events in sorted(launches, key=lambda events: events[0].wall_time):
        origin = events[0].wall_time - _last_second(series)
        for event in events:
            if event.session_log.status == event.session_log.START:
                for points in series.values():
                    points[:] = [point for point in points if point.step < event.step]
                origin = event.wall_time - _last_second(series)
            for entry in event.summary.value:
                if (value := _scalar(entry)) is not None and math.isfinite(value):
                    point = Point(event.step, event.wall_time - origin, value)
                    series.setdefault(entry.tag, []).append(point)
    series = {tag: points for tag, points in series.items() if points}
    if not series:
        raise InputError(f"the TensorBoard log in {folder} holds no scalars.")
    return series


def _last_second(series: dict[str, list[Point]]) -> float:
    return max((points[-1].seconds for points in series.values() if points), default=0.0)


def _events(path: Path) -> Iterator[Any]:
    # TensorBoard's own loader silently stops at a damaged record.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.tensorflow_stub import errors, pywrap_tensorflow

    count = 0
    try:
        reader = pywrap_tensorflow.PyRecordReader_New(str(path.absolute()))
        while True:
            reader.GetNext()
            count += 1
            yield Event.FromString(reader.record())
    except errors.OutOfRangeError:
        return
    except errors.DataLossError as error:
        if not count:
            raise InputError(f"{path} is not a TensorBoard event file.") from None
        if "has truncated record" not in error.message:
            raise InputError(f"{path} is damaged after its record {count}.") from None
        warnings.warn(f"{path} is cut short. Its {count} whole records are used.", stacklevel=2)
    except (OSError, errors.OpError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _scalar(entry: Any) -> float | None:
    if entry.HasField("simple_value"):
        return float(entry.simple_value)
    if entry.HasField("tensor") and not entry.tensor.tensor_shape.dim:
        from tensorboard.util.tensor_util import make_ndarray

        value = make_ndarray(entry.tensor)
        return float(value) if value.dtype.kind in "fiu" else None
    return None
