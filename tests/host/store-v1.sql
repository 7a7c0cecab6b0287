-- A store of format version 1. It holds an order in an open convoy, a copy that waits for its send
-- port, a suspended input, a delivered message and an idempotency key. Never edit or regenerate it.
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = 1398362692;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE content (
    message INTEGER PRIMARY KEY,
    file TEXT, -- in bodies/, if the bytes are not here
    rest TEXT NOT NULL,
    bytes BLOB
);
INSERT INTO "content" VALUES(1,NULL,'{}',X'3C4F726465722069643D2731272F3E');
INSERT INTO "content" VALUES(2,NULL,'{}',X'3C4F726465722069643D2732272073746174653D274F52272F3E');
INSERT INTO "content" VALUES(3,NULL,'{}',X'3C4F72646572');
INSERT INTO "content" VALUES(4,NULL,'{}',X'3C4F726465722069643D2733272073746174653D274E59272F3E');
CREATE TABLE correlation (
    key BLOB PRIMARY KEY,
    instance BLOB NOT NULL
) WITHOUT ROWID;
INSERT INTO "correlation" VALUES(X'4F7002A564CC70099C64CF7DEAEAAD48',X'6750E9B76E4B887896275E9E8E543F4F');
INSERT INTO "correlation" VALUES(X'F58DED198BBF4E6784726F531427BA82',X'DAEFF2F2F6F086CFBA080D0A6AA162D3');
INSERT INTO "correlation" VALUES(X'FA9DF045EAFF066ECDAD6E84AA3AD15D',X'FD26FD4767C08F07A09928C6400E26AF');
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
INSERT INTO "delivery" VALUES(1,'orchestration/',1,1798900763524230,0,0,0,'{"to":["settle"],"shared":false,"again":true,"time_out":false,"forks":0}','','settle',X'FD26FD4767C08F07A09928C6400E26AF',1);
INSERT INTO "delivery" VALUES(2,'orchestration/',1,1798900763609287,0,0,0,'{"to":["settle"],"shared":true,"again":true,"time_out":false,"forks":0}','','settle',X'6750E9B76E4B887896275E9E8E543F4F',1);
INSERT INTO "delivery" VALUES(2,'send/out',0,1798900763433539,0,0,0,'','','',NULL,1);
INSERT INTO "delivery" VALUES(3,'receive/in',2,1798900763436750,0,0,0,'input','ill-formed','line 1, column 7: the input ends inside a tag; it may have been cut off',NULL,1);
INSERT INTO "delivery" VALUES(4,'orchestration/',1,1798900763609353,0,0,0,'{"to":["settle"],"shared":true,"again":true,"time_out":false,"forks":0}','','settle',X'DAEFF2F2F6F086CFBA080D0A6AA162D3',1);
INSERT INTO "delivery" VALUES(4,'send/east',3,1798900763448350,0,0,0,'','','test:east',NULL,1);
CREATE TABLE instance (
    id BLOB NOT NULL UNIQUE,
    deadline INTEGER,
    state BLOB NOT NULL
);
INSERT INTO "instance" VALUES(X'FD26FD4767C08F07A09928C6400E26AF',NULL,X'0100FD26FD4767C08F07A09928C6400E26AF6188F65870604F6381C8C6E65173C2A20000000000000080010000000000000006736574746C650706666F6C6C6F770B026F6E010603234964013190');
INSERT INTO "instance" VALUES(X'6750E9B76E4B887896275E9E8E543F4F',NULL,X'01006750E9B76E4B887896275E9E8E543F4F46843B1911444A38858AE82940224D1B0000000000000080010000000000000006736574746C650706666F6C6C6F770B026F6E010603234964013290');
INSERT INTO "instance" VALUES(X'DAEFF2F2F6F086CFBA080D0A6AA162D3',NULL,X'0100DAEFF2F2F6F086CFBA080D0A6AA162D31355F644A5BF4AAC9DC427C0CF759F1A0000000000000080010000000000000006736574746C650706666F6C6C6F770B026F6E010603234964013390');
CREATE TABLE message (
    key INTEGER PRIMARY KEY,
    id BLOB NOT NULL,
    published INTEGER NOT NULL,
    tracked TEXT NOT NULL
);
INSERT INTO "message" VALUES(1,X'6188F65870604F6381C8C6E65173C2A2',1798900763373202,'{"promoted":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["ReceivePortName","in"],["MessageType","Order"],["InterchangeSequenceNumber","1"]]],["",[["Id","1"]]]],"written":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["InterchangeID","3e280953-509a-41be-be42-e781b1a6cc5d"]]]]}');
INSERT INTO "message" VALUES(2,X'46843B1911444A38858AE82940224D1B',1798900763435819,'{"promoted":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["ReceivePortName","in"],["MessageType","Order"],["InterchangeSequenceNumber","1"]]],["",[["Id","2"],["State","OR"]]]],"written":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["InterchangeID","23234e13-f17e-4c94-8205-08c4a05556d6"]]]]}');
INSERT INTO "message" VALUES(3,X'F7AD3237698E4718B66E24FBE67FA957',1798900763439869,'{"promoted":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["ReceivePortName","in"],["InterchangeSequenceNumber","1"]]]],"written":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["InterchangeID","d44c4532-49c8-4974-b2e8-459746b2b312"]]]]}');
INSERT INTO "message" VALUES(4,X'1355F644A5BF4AAC9DC427C0CF759F1A',1798900763444481,'{"promoted":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["ReceivePortName","in"],["MessageType","Order"],["InterchangeSequenceNumber","1"]]],["",[["Id","3"],["State","NY"]]]],"written":[["http://schemas.microsoft.com/BizTalk/2003/system-properties",[["InterchangeID","eff5093f-85f9-4d08-9a3e-485c2fa8a8d5"]]]]}');
CREATE TABLE receipt (
    key BLOB PRIMARY KEY,
    expires INTEGER NOT NULL,
    value BLOB NOT NULL
) WITHOUT ROWID;
INSERT INTO "receipt" VALUES(X'90AE85158D6B8506A082BB63934B8774',174598900763372849,X'7B22646967657374223A2239623962393137662D326565392D386137392D616164372D646236373661313533303264222C226163636570746564223A7B22696E7465726368616E6765223A2233653238303935332D353039612D343162652D626534322D653738316231613663633564222C22696473223A5B2236313838663635382D373036302D346636332D383163382D633665363531373363326132225D2C2273757370656E646564223A307D7D');
CREATE INDEX delivery_open ON delivery (state, queue, due, message) WHERE state < 3;
CREATE INDEX delivery_held ON delivery (instance, time, message) WHERE state = 1;
CREATE INDEX receipt_expires ON receipt (expires);
CREATE INDEX instance_deadline ON instance (deadline) WHERE deadline IS NOT NULL;
COMMIT;
