"""An agent on the official A2A SDK that asks before it acts. It needs no model."""

from a2a.helpers import get_message_text, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette


class Refunds(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = context.current_task or new_task_from_user_message(context.message)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        order = get_message_text(task.history[0]).rpartition(" ")[2]
        if not context.current_task:
            await event_queue.enqueue_event(task)
            await updater.requires_input(updater.new_agent_message([new_text_part(f"Refund order {order}? (yes/no)")]))
            return
        approved = context.get_user_input().strip().lower() == "yes"
        reply = f"Refunded order {order}." if approved else "The refund was denied."
        await updater.add_artifact([new_text_part(reply)])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="Orders",
    description="Helps customers with their orders",
    version="1.0.0",
    supported_interfaces=[
        AgentInterface(url="http://127.0.0.1:8000/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="refund", name="Refund", description="Refunds an order", tags=["orders"])],
)
handler = DefaultRequestHandler(Refunds(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
