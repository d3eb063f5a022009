"""Makes calls with the official Python SDK 0.3, whose methods and shapes the lines have. See clients.py."""

import asyncio
import json
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError
from a2a.client.errors import A2AClientJSONRPCError
from a2a.client.transports import JsonRpcTransport

METHODS = {
    "message/send": ("send_message", types.MessageSendParams),
    "message/stream": ("send_message_streaming", types.MessageSendParams),
    "tasks/get": ("get_task", types.TaskQueryParams),
    "tasks/cancel": ("cancel_task", types.TaskIdParams),
    "tasks/resubscribe": ("resubscribe", types.TaskIdParams),
    "tasks/pushNotificationConfig/set": ("set_task_callback", types.TaskPushNotificationConfig),
    "tasks/pushNotificationConfig/get": ("get_task_callback", types.GetTaskPushNotificationConfigParams),
}


def emit(**line):
    print(json.dumps(line), flush=True)


def dumped(model):
    return model.model_dump(mode="json", exclude_none=True)


async def call(origin, binding, headers, method, params):
    async with httpx.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http:
        card = await A2ACardResolver(http, origin).get_agent_card()
        assert card.preferred_transport == binding
        client = JsonRpcTransport(http, card)
        if method not in METHODS:
            return emit(result=dumped(await client.get_card()))
        name, request = METHODS[method]
        reply = getattr(client, name)(request.model_validate(params))
        if hasattr(reply, "__aiter__"):
            async for item in reply:
                emit(result=dumped(item))
        else:
            emit(result=dumped(await reply))


async def main():
    for line in sys.stdin:
        try:
            await call(**json.loads(line))
            emit(end=True)
        except A2AClientJSONRPCError as error:
            emit(error=error.error.code, text=error.error.message)
        except A2AClientError as error:
            emit(error=type(error).__name__, text=str(error))


asyncio.run(main())
