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
    unpaid  BIGINT,          -- its bytes, while nobody has paid for them
    body    TEXT NOT NULL,
    PRIMARY KEY (agent, id)
);
CREATE UNIQUE INDEX a2a_tasks_by_context ON a2a_tasks (agent, owner, context, ordinal);
CREATE INDEX a2a_tasks_by_update ON a2a_tasks (agent, owner, updated, id, state);
CREATE INDEX a2a_tasks_with_work ON a2a_tasks (agent, work, id) WHERE work > 0;
CREATE INDEX a2a_tasks_by_due ON a2a_tasks (agent, due) WHERE due IS NOT NULL;
CREATE INDEX a2a_tasks_unpaid ON a2a_tasks (agent, owner, unpaid) WHERE unpaid IS NOT NULL;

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

-- The outbox is the log itself. A webhook only remembers how far it has been delivered.
CREATE TABLE a2a_webhooks (
    agent     BIGINT NOT NULL,
    task      {id} NOT NULL,
    id        {id} NOT NULL,
    lane      TEXT NOT NULL,   -- two digests: of its owner, and of its owner and origin
    v03       BIGINT NOT NULL,
    config    TEXT NOT NULL,
    target    BIGINT NOT NULL, -- the newest version with events
    delivered BIGINT NOT NULL, -- the newest version delivered whole
    sent      BIGINT NOT NULL, -- events of the next version that were delivered
    failures  BIGINT NOT NULL,
    revision  BIGINT NOT NULL, -- changes with each claim and edit, which fences an earlier deliverer
    lease     TEXT,
    due       BIGINT,
    PRIMARY KEY (agent, task, id)
);
CREATE INDEX a2a_webhooks_by_due ON a2a_webhooks (agent, due) WHERE due IS NOT NULL;

-- One row for each payment authorization that was accepted. Retention never deletes from it.
CREATE TABLE a2a_ledger (
    agent   BIGINT NOT NULL,
    claim   {id} NOT NULL, -- chain, asset, payer and nonce, decoded
    task    {id} NOT NULL,
    created BIGINT NOT NULL,
    status  TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (agent, claim)
);
CREATE INDEX a2a_ledger_by_time ON a2a_ledger (agent, created, claim);
CREATE INDEX a2a_ledger_open ON a2a_ledger (agent, status, task) WHERE status IN ('unknown', 'refund-due');

-- Across agents, since two of them can be paid at one address.
CREATE TABLE a2a_claims (
    claim {id} PRIMARY KEY
);
