"""The built-in terms that turn what observations wrote into groups. `out` is the env's row."""

from footfall_env_core.draws import advance, unit
from footfall_env_core.env.builtin_terms import all_sane
from footfall_env_core.state import Env, Values


def add_noise(
    env: Env,
    out: Values,
    sources: Values,
    noise: Values,
    exact_at: int,
    noisy_at: int,
    nonfinite_at: int,
) -> None:
    """Copy the `sources` columns with uniform noise. The exact values end where the noisy begin."""
    noisy, rng = out[noisy_at:], env.rng
    stream = (rng[0], rng[1], rng[2], rng[3])  # held in registers over these many draws
    for i in range(len(sources)):
        error = 0.0
        if noise[i] > 0:
            drawn, stream = advance(stream)
            error = noise[i] * (2.0 * drawn - 1.0)
        noisy[i] = out[sources[i]] + error
    rng[0], rng[1], rng[2], rng[3] = stream
    out[nonfinite_at] = not all_sane(out[exact_at:noisy_at])


def record_history(env: Env, out: Values, queues: Values, delays: Values, placed_at: int) -> None:
    """Append the newest frames to their queues. A robot just placed fills them, and draws delays.

    `queues` has rows of `Queue`, and `delays` of `Delay`.
    """
    for q in range(len(queues)):
        source, start, width, size = queues[q, 0], queues[q, 1], queues[q, 2], queues[q, 3]
        newest = start + size - width
        for frame in range(start, start + size, width):
            for i in range(width):
                is_new = frame == newest or out[placed_at] != 0
                out[frame + i] = out[source + i] if is_new else out[frame + width + i]
    if out[placed_at]:
        for d in range(len(delays)):
            column, shortest, longest = delays[d, 0], delays[d, 1], delays[d, 2]
            extra = int(unit(env) * (longest - shortest + 1)) if longest > shortest else 0
            out[column] = shortest + extra
        out[placed_at] = 0.0


def gather(out: Values, copies: Values) -> None:
    """Put groups together. `copies` has rows of `Copy`."""
    for c in range(len(copies)):
        target, source, size = copies[c, 0], copies[c, 1], copies[c, 2]
        delay_at, width = copies[c, 3], copies[c, 4]
        # Trying each delay that it may have drawn keeps the indices known when this is traced.
        for delay in range(copies[c, 5], copies[c, 6] + 1):
            if delay_at < 0 or out[delay_at] == delay:
                for i in range(size):
                    out[target + i] = out[source - delay * width + i]
