import pytest

from benchmarks.soak import soak


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_small_soak_turns_over_generations_and_leaks_nothing(tmp_path):
    soaked = await soak(tmp_path, agents=12, episodes=200)

    last = soaked.samples[-1]
    assert soaked.leaks == []
    assert last.episodes == 200
    assert last.generation >= 3
    assert last.born - last.alive >= 10
