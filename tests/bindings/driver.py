"""Makes calls with the official Python SDK 1.x. clients.py describes the lines that it reads and writes."""

import asyncio
import json
import sys

import grpc
import httpx
from a2a import types
from a2a.client import ClientCallContext, ClientConfig, create_client
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict

METHODS = {
    "SendMessage": "send_message",
    "SendStreamingMessage": "send_message",
    "GetTask": "get_task",
    "ListTasks": "list_tasks",
    "CancelTask": "cancel_task",
    "SubscribeToTask": "subscribe",
    "CreateTaskPushNotificationConfig": "create_task_push_notification_config",
    "GetTaskPushNotificationConfig": "get_task_push_notification_config",
    "ListTaskPushNotificationConfigs": "list_task_push_notification_configs",
    "DeleteTaskPushNotificationConfig": "delete_task_push_notification_config",
    "GetExtendedAgentCard": "get_extended_agent_card",
}
REQUESTS = {
    "SendStreamingMessage": "SendMessageRequest",
    "CreateTaskPushNotificationConfig": "TaskPushNotificationConfig",
}


def emit(**line):
    print(json.dumps(line), flush=True)


async def call(origin, binding, headers, method, params):
    config = ClientConfig(
        streaming=method != "SendMessage",
        httpx_client=httpx.AsyncClient(timeout=60, trust_env=False, verify=False),
        grpc_channel_factory=lambda url: grpc.aio.insecure_channel(url, [("grpc.enable_http_proxy", 0)]),
        supported_protocol_bindings=[binding],
    )
    async with await create_client(origin, config) as client:
        request = ParseDict(params, getattr(types, REQUESTS.get(method, f"{method}Request"))())
        reply = getattr(client, METHODS[method])(request, context=ClientCallContext(service_parameters=headers))
        if hasattr(reply, "__aiter__"):
            async for item in reply:
                emit(result=MessageToDict(item))
        else:
            result = await reply
            emit(result={} if result is None else MessageToDict(result))


async def main():
    for line in sys.stdin:
        try:
            await call(**json.loads(line))
            emit(end=True)
        except A2AError as error:
            emit(error=type(error).__name__, text=str(error))


asyncio.run(main())
