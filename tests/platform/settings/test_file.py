import pytest

from lamarck.settings.file import BadSettings, parse, with_value
from lamarck.settings.starter import Preset, starter_settings

SMALLEST = """\
# my colony
budget: {total: 20.00}   # no more
models:
  default: {base_url: "http://127.0.0.1:1/v1", api: openai, name: m, price: {input: 1, output: 2}}
"""


@pytest.mark.parametrize("preset", Preset)
def test_what_init_writes_is_valid(preset):
    assert parse(starter_settings(preset)).budget.total == 20 * 10**9


def test_a_total_and_one_model_are_complete():
    assert parse(SMALLEST + "egress:\n").default_alias == "default"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SMALLEST.replace("20.00}", "20, per_dya: 1}"),
            "budget.per_dya is not a setting .did you mean per_day",
        ),
        (
            SMALLEST.replace("name:", "nmae:"),
            "models.default.nmae is not a setting .did you mean name",
        ),
        (SMALLEST.replace("budget", "Budget"), "budget is missing.*did you mean budget"),
        (SMALLEST.replace("20.00", "-1"), "budget.total: -1 is not between"),
        (SMALLEST.replace("20.00", "lots"), "not an amount of dollars"),
        (SMALLEST + "budget: {total: 999}", 'line 5: found duplicate key "budget"'),
        (SMALLEST + "sandbox: [", "not valid YAML"),
        (SMALLEST.replace(", price: {input: 1, output: 2}", ""), "price"),
        ("", "must hold at least"),
        (SMALLEST + "egress:\n\tallow: []", "line 6.*Indent with spaces"),
        (SMALLEST + "egress: {allow: [*.example.org]}", "Put quotes round"),
        (SMALLEST + "egress:\n  allow:\xa0[]\n  private: []", "no-break space"),
        (SMALLEST + "egress: {allow: example.org}", "egress.allow must be a list"),
        (SMALLEST.replace("{total: 20.00}", "20"), "budget must hold keys: total, per_"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(BadSettings, match=message):
        parse(text)


def test_a_key_pasted_into_the_file_is_not_repeated_in_the_error():
    for text in (
        SMALLEST.replace("name: m", "name: m, api_key: hunter2hunter2"),
        SMALLEST + "k: 'hunter2hunter2",
    ):
        with pytest.raises(BadSettings) as refusal:
            parse(text)
        assert "hunter2" not in str(refusal.value)


def test_setting_a_key_keeps_comments_and_null_removes_it():
    capped = with_value(
        with_value(SMALLEST, "budget.per_day", "1.50"), "egress.allow", "[a.example]"
    )
    assert "# my colony" in capped and "# no more" in capped
    assert parse(capped).budget.per_day == 1_500_000_000
    assert parse(with_value(capped, "budget.per_day", "null")).budget.per_day is None
    with pytest.raises(BadSettings, match="total holds a value"):
        with_value(SMALLEST, "budget.total.more", "1")


COMMENTED = """\
egress:
  allow:
    - a.example  # for docs
    - b.example  # for data

# Money
budget:
  total: 20
  per_day: 5

# The model
models:
  default:
    name: m
    price:
      input: 1
      output: 2

# The end
"""


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("egress.allow", "[a.example, c.example]", "b.example  # for data", "c.example"),
        ("egress.allow", "[a.example, b.example, c]", "for data\n", "for data\n    - c\n"),
        ("budget.per_day", "null", "  per_day: 5\n", ""),
        ("budget.per_day", "6", "per_day: 5", "per_day: 6"),
        (
            "models.default.price",
            "{input: 3, output: 4}",
            "price:\n      input: 1\n      output: 2",
            "price: {input: 3, output: 4}",
        ),
    ],
)
def test_only_what_was_set_changes(key, value, old, new):
    assert with_value(COMMENTED, key, value) == COMMENTED.replace(old, new)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("budget.per_day", "", "is empty"),
        ("budget.per_day", "#5", "is empty"),
        ("budget.per_dya", "null", "did you mean per_day"),
    ],
)
def test_a_cap_is_lifted_only_on_purpose(key, value, message):
    assert with_value(COMMENTED, "budget.per_episode", "null") == COMMENTED
    with pytest.raises(BadSettings, match=message):
        with_value(COMMENTED, key, value)


def test_a_key_under_an_alias_with_a_dot_can_be_set():
    changed = with_value(SMALLEST.replace("default:", "gpt-4.1:"), "models.gpt-4.1.name", "other")
    assert parse(changed).models["gpt-4.1"].name == "other"
