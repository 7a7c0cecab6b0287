-- The store's format, version 1. Times are microseconds since 1970.

-- What tracking keeps of a message.
CREATE TABLE message (
    key INTEGER PRIMARY KEY,
    id BLOB NOT NULL,
    published INTEGER NOT NULL,
    tracked TEXT NOT NULL
);

-- What is kept only while one of the message's deliveries is open.
CREATE TABLE content (
    message INTEGER PRIMARY KEY,
    file TEXT, -- in bodies/, if the bytes are not here
    rest TEXT NOT NULL,
    bytes BLOB
);

CREATE TABLE delivery (
    message INTEGER NOT NULL,
    queue TEXT NOT NULL,
    -- 0 waiting, 1 held, 2 suspended; and then, no longer open:
    -- 3 delivered, 4 terminated, 5 reported, 6 routed
    state INTEGER NOT NULL,
    time INTEGER NOT NULL,
    due INTEGER NOT NULL, -- 0: at once
    attempts INTEGER NOT NULL,
    progress INTEGER NOT NULL,
    mark TEXT NOT NULL,
    kind TEXT NOT NULL,
    note TEXT NOT NULL,
    instance BLOB,
    resumable INTEGER NOT NULL,
    PRIMARY KEY (message, queue)
) WITHOUT ROWID;
CREATE INDEX delivery_open ON delivery (state, queue, due, message) WHERE state < 3;
CREATE INDEX delivery_held ON delivery (instance, time, message) WHERE state = 1;

CREATE TABLE receipt (
    key BLOB PRIMARY KEY,
    expires INTEGER NOT NULL,
    value BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX receipt_expires ON receipt (expires);

CREATE TABLE instance (
    id BLOB NOT NULL UNIQUE,
    deadline INTEGER,
    state BLOB NOT NULL
);
CREATE INDEX instance_deadline ON instance (deadline) WHERE deadline IS NOT NULL;

CREATE TABLE correlation (
    key BLOB PRIMARY KEY,
    instance BLOB NOT NULL
) WITHOUT ROWID;
