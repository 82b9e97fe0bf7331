"""Files so regular that a small model's next words are certain."""

LOADERS = """\
import json


def load_users(path):
    with open(path) as file:
        return json.load(file)["users"]


def load_orders(path):
    with open(path) as file:
        return json.load(file)["orders"]


"""
LOADER_HEAD = "def load_items(path):"
LOADER_BODY = """
    with open(path) as file:
        return json.load(file)["items"]"""

# Before the cursor are characters of two, three and four bytes; the last is two UTF-16 units.
GREETINGS = "".join(f'send("μ 東京 🎉 {n}", channel_name, retry_count)\n' for n in range(1, 6))
GREETING_HEAD = 'send("μ 東京 🎉 6", chan'
GREETING_REST = "nel_name, retry_count)"

# The cursor is indented as for another statement in the `try` block.
GUARDS = "".join(f"try:\n    step_{n}()\nexcept OSError:\n    pass\n" for n in range(1, 5))
GUARD_HEAD = "try:\n    step_5()\n    "
GUARD_DEDENTED = "try:\n    step_5()\nexcept OSError:"

WEATHER = "".join(f'say({n}, "今日は晴れです。明日は雨です。")\n' for n in range(1, 6))
WEATHER_HEAD = 'say(6, "今日'

LIBRARY = "def format_currency(amount):\n    return f'{amount:.2f} EUR'\n"
CALL_HEAD = "def show(amount):\n    return format_curr"
CALL_REST = "ency(amount)"
CALL_IMPORTED = f"from money import format_currency\n\n\n{CALL_HEAD}{CALL_REST}"


def with_parameter(name, uses=0):
    """A function whose parameter, and so many of its uses, went from `items` to `name`."""
    first, second = ([name] * uses + ["items"] * 2)[:2]
    return (
        f"def total({name}):\n"
        f'    print("μ 🎉", len({first}))\n'
        f"    return sum({second})\n\n\n"
        "def first(items):\n"
        "    return items[0]"
    )
