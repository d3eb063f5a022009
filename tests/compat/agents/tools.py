"""The tools of every Python agent here. Each reports when its body runs."""

import os

from script import observe, slow_work

MODEL_URL = os.environ["OPENAI_BASE_URL"]
PORT = int(os.environ["PORT"])


def get_weather(city: str) -> str:
    """Gets the weather in a city."""
    observe(f"weather {city}")
    return f"Sunny in {city}"


def refund(order: str) -> str:
    """Refunds an order."""
    observe(f"refunded {order}")
    return f"Refunded {order}"


async def slow(name: str) -> str:
    """Works until it is stopped."""
    return await slow_work(name)
