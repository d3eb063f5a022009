-- Format 1, for both databases. `{id}` is text that sorts by its bytes.

CREATE TABLE a2a_agents (
    id   BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

-- `body` is the task. The other columns repeat what queries need of it.
CREATE TABLE a2a_tasks (
    agent   BIGINT NOT NULL,
    id      {id} NOT NULL,
    owner   {id} NOT NULL,
    context {id} NOT NULL,
    ordinal BIGINT NOT NULL,
    version BIGINT NOT NULL,
    state   BIGINT NOT NULL, -- A2A's number for it
    updated BIGINT NOT NULL, -- of the status, in milliseconds
    work    BIGINT NOT NULL, -- 0 idle, 1 ready, 2 running
    home    TEXT,
    lease   TEXT,
    due     BIGINT,
    body    TEXT NOT NULL,
    PRIMARY KEY (agent, id)
);
CREATE UNIQUE INDEX a2a_tasks_by_context ON a2a_tasks (agent, owner, context, ordinal);
CREATE INDEX a2a_tasks_by_update ON a2a_tasks (agent, owner, updated, id, state);
CREATE INDEX a2a_tasks_with_work ON a2a_tasks (agent, work, id) WHERE work > 0;
CREATE INDEX a2a_tasks_by_due ON a2a_tasks (agent, due) WHERE due IS NOT NULL;

-- One row for each version of a task that logged something. Rows are never changed.
CREATE TABLE a2a_log (
    agent          BIGINT NOT NULL,
    task           {id} NOT NULL,
    version        BIGINT NOT NULL,
    content        BIGINT NOT NULL, -- 1 if the events hold a message or an artifact
    message_key    {id},            -- the idempotency key of the caller's message
    message_digest TEXT,
    notes          TEXT,
    events         TEXT NOT NULL,
    PRIMARY KEY (agent, task, version)
);
CREATE UNIQUE INDEX a2a_log_by_message ON a2a_log (agent, message_key) WHERE message_key IS NOT NULL;

-- Live replicas. Empty under SQLite, where the file lock stands for the one lease.
CREATE TABLE a2a_replicas (
    agent    BIGINT NOT NULL,
    name     TEXT NOT NULL,
    lease    TEXT NOT NULL,
    expires  BIGINT NOT NULL, -- by the database's clock
    draining BIGINT NOT NULL,
    PRIMARY KEY (agent, name)
);
