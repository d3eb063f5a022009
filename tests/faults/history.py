"""What callers were told, what the agent ran, and what the store holds in the end."""

from dataclasses import dataclass, field

TERMINAL = {"COMPLETED", "FAILED", "CANCELED", "REJECTED"}
# Each run of the agent reports this many tool calls.
STEPS = 3


@dataclass
class Streamed:
    # The task, then its updates.
    items: list
    # The server ended it, with no error.
    whole: bool


@dataclass
class Sales:
    # Task id -> the task as its buyer sees it in the end.
    tasks: dict
    # A task id for each run that reached the agent.
    runs: list
    ledger: list
    # What `ledger --check` found.
    differences: list
    # The merchant's balance.
    wallet: int


@dataclass
class History:
    # (message id, task id), for every reply to a send, retries included.
    acknowledged: list = field(default_factory=list)
    # Every task that a reply or a stream showed.
    told: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    # A message id for each run that reached the agent.
    runs: list = field(default_factory=list)
    # Errors that no fault excuses.
    errors: list = field(default_factory=list)
    # Requests that got a 503, or no answer.
    unanswered: list = field(default_factory=list)
    # When each stop of the agent began and ended.
    agent_stops: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    # After the last fault: task id -> the task as GetTask gives it, and its stored events.
    tasks: dict = field(default_factory=dict)
    logs: dict = field(default_factory=dict)
    # The contexts that completed one more task after the last fault.
    usable_contexts: set = field(default_factory=set)
    # Set if the trial had buyers.
    sales: Sales | None = None
