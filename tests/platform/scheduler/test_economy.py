import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.settings.economy import Economy, economy_of
from lamarck.settings.file import parse
from lamarck.settings.starter import Preset, starter_settings
from lamarck_ledger.dollars import to_nanos


def economy(preset, total="20.00", price="0.40", more=""):
    text = starter_settings(preset).replace("total: 20.00", f"total: {total}")
    text = text.replace("# price: {input: 0.40,", f"price: {{input: {price},")
    return economy_of(parse(text.replace("population:\n", f"population:\n{more}")))


def test_the_manuals_example():
    amounts = map(to_nanos, ("0.50", "0.25", "0.0336", "0.0125", "0.000224"))
    assert economy(Preset.STANDING) == Economy(*amounts)


@pytest.mark.parametrize("preset", Preset)
def test_the_owners_amounts_stand_even_when_they_are_nothing(preset):
    chosen = economy(preset, more="  rent: 0\n  seed: 3\n")
    assert (chosen.rent, chosen.seed) == (0, to_nanos(3))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(Preset),
    st.decimals("0.01", 100_000, places=2),
    st.decimals(0, 200, places=2),
)
def test_the_defaults_fit_together_at_any_total_and_price(preset, total, price):
    derived = economy(preset, total, price)
    assert 4 * derived.seed <= to_nanos(total) // 4
    assert 0 < derived.least_balance < derived.seed // 4
    assert 0 < derived.rent <= derived.bounty < derived.episode_cap <= to_nanos(total) // 4
