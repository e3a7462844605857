import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.storage.replay import Replay, replay_bytes
from footfall_rl.storage.transitions import RowLayout

CPU = torch.device("cpu")
SPEC = EnvSpec({"actor": {"x": 2}, "critic": {"x": 2}}, ("a",), (1.0,), 0.02, 10, {})
LAYOUT = RowLayout(SPEC)
ENDINGS = st.lists(st.sampled_from(["", "", "fell", "timed out", "cut"]), min_size=3, max_size=15)
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def ends(ending, env):
    return ending in ("cut", "both fell") or (env == 0 and ending != "")


def rows_of(t, ending):
    """Env e sees (t, e), and earns t + 1. It comes to (t + 1, e), or (t + 0.5, e) at an end."""
    rows = torch.zeros(2, LAYOUT.width)
    step = LAYOUT.unpack(rows)
    step.obs["critic"][:] = torch.tensor([[t, 0], [t, 1]])
    step.next_obs["critic"][:] = torch.tensor([[t + 1 - ends(ending, e) / 2, e] for e in (0, 1)])
    step.reward[:] = t + 1
    step.terminated[:] = ending == "both fell"
    step.terminated[0], step.truncated[0] = "fell" in ending, ending == "timed out"
    return rows


def filled_replay(endings, capacity):
    replay = Replay(LAYOUT, capacity, 2, CPU)
    for t, ending in enumerate(endings):
        replay.add(rows_of(t, ending))
        if ending == "cut":
            replay.truncate_episodes()
    return replay


@seeded
@given(ENDINGS, st.integers(1, 3))
def test_n_step_returns_stop_at_episode_ends_and_at_the_rings_seam(endings, n_step):
    torch.manual_seed(0)
    batch = filled_replay(endings, capacity=6).sample(200, n_step, gamma=0.5)
    starts = batch.critic_obs.int().tolist()
    assert {t for t, _ in starts} == set(range(max(0, len(endings) - 6), len(endings) - n_step + 1))
    for i, (start, env) in enumerate(starts):
        total, discount = 0.0, 1.0
        for t in range(start, start + n_step):
            total, discount = total + discount * (t + 1), discount * 0.5
            if ends(endings[t], env):
                break
        assert batch.reward[i] == total
        assert batch.discount[i] == (0 if env == 0 and endings[t] == "fell" else discount)
        assert batch.next_critic_obs[i].tolist() == [t + 1 - ends(endings[t], env) / 2, env]


def test_steps_whose_final_observations_are_overwritten_are_never_sampled():
    torch.manual_seed(0)
    replay = filled_replay(["both fell"] * 300, capacity=200)
    batch = replay.sample(5000, 1, gamma=0.5)
    assert set(batch.critic_obs[:, 0].tolist()) == set(range(300 - 128, 300))
    assert torch.equal(batch.next_critic_obs, batch.critic_obs + torch.tensor([0.5, 0]))
    assert replay.fill == 128 / 200


@seeded
@given(ENDINGS, st.integers(3, 9))
def test_a_saved_replay_holds_whole_rows_and_loads_at_any_size(endings, capacity):
    state = filled_replay(endings, capacity=6).state_dict()
    held = min(6, len(endings))
    for t in range(len(endings) - held, len(endings)):
        expected = rows_of(t, endings[t])
        if endings[t] == "cut":
            LAYOUT.unpack(expected).truncated.fill_(1)
        assert torch.equal(state["rows"].view(held, 2, -1)[t % held], expected)
    loaded = Replay(LAYOUT, capacity, 2, CPU)
    loaded.load_state_dict(state)
    batches = []
    for replay in (loaded, filled_replay(endings, min(6, capacity))):
        torch.manual_seed(0)
        batches.append(replay.sample(50, 2, gamma=0.5))
    assert all(map(torch.equal, *batches))


def test_an_observation_is_stored_little_more_than_once():
    wide = RowLayout(EnvSpec({"actor": {"x": 160}, "critic": {"x": 286}}, "a" * 29, (), 1, 1, {}))
    replay = Replay(wide, 1024, 4, CPU)
    tensors = [each for each in vars(replay).values() if isinstance(each, torch.Tensor)]
    assert sum(each.nbytes for each in tensors) == pytest.approx(replay_bytes(wide, 1024, 4), 2e-3)
    assert replay_bytes(wide, 1024, 4) < 0.6 * 4 * 1024 * 4 * wide.width
