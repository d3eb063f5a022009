"""LiteLLM's `a2a/` provider, which presents an agent as a chat model."""

import litellm

from driver import serve, turn_by_turn


def chat(stream):
    @turn_by_turn
    async def connect(origin, key):
        messages = []

        async def send(text):
            messages.append({"role": "user", "content": text})
            options = {"api_base": f"{origin}/a2a", "extra_headers": {"X-API-Key": key}, "stream": stream}
            response = await litellm.acompletion(model="a2a/worker", messages=messages, **options)
            if stream:
                content = "".join([chunk.choices[0].delta.content or "" async for chunk in response])
            else:
                content = response.choices[0].message.content
            messages.append({"role": "assistant", "content": content})
            return content

        return send

    return connect


app = serve(blocking=chat(stream=False), streaming=chat(stream=True))
