"""An echo agent on the official Python SDK, with its SQLite store. Usage: python_peer.py PORT FILE"""

import contextlib
import sys

import uvicorn
from a2a import helpers
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore
from a2a.types import AgentCard, TaskState
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        task = helpers.new_task_from_user_message(context.message)
        task.status.state = TaskState.TASK_STATE_COMPLETED
        task.artifacts.add(artifact_id="reply", parts=context.message.parts)
        await event_queue.enqueue_event(task)

    async def cancel(self, context, event_queue):
        pass


# With the default 5 s, writers that queue for the file's lock fail.
store = DatabaseTaskStore(create_async_engine(f"sqlite+aiosqlite:///{sys.argv[2]}", connect_args={"timeout": 60}))


@contextlib.asynccontextmanager
async def lifespan(app):
    await store.initialize()
    yield


routes = create_jsonrpc_routes(DefaultRequestHandler(Echo(), store, AgentCard(name="echo")), "/a2a")
app = Starlette(routes=routes, lifespan=lifespan)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
