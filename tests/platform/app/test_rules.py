import pytest

from lamarck.app.rules import GuardRules
from lamarck_gateway.egress.refusal import Refused
from lamarck_gateway.egress.rules import Target, rules_for_host


async def test_a_wildcard_does_not_open_the_consoles_public_name(start_colony):
    colony = await start_colony(
        {"console": {"url": "https://colony.example.com"}, "egress": {"allow": ["*.example.com"]}}
    )
    rules = await GuardRules(colony.parts.core.settings, (), colony.folder.root).for_egress()
    assert rules_for_host(rules, None, Target("docs.example.com", 443))
    with pytest.raises(Refused, match="belongs to the platform"):
        rules_for_host(rules, None, Target("colony.example.com", 443))
