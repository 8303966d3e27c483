--
-- PostgreSQL database dump
--

\restrict NhmwyA3HNY0Vzz6TUOUdwTQH7oKUsNI8Yx1Bfggpgx8eJLfz4A8SS4sh4fq5J3C

-- Dumped from database version 17.10
-- Dumped by pg_dump version 17.10

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: stored; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA stored;


--
-- Name: audit_is_append_only(); Type: FUNCTION; Schema: stored; Owner: -
--

CREATE FUNCTION stored.audit_is_append_only() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'The audit trail is append-only.'; END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alembic_version; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: assistant_versions; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.assistant_versions (
    tenant text NOT NULL,
    assistant_id text NOT NULL,
    version integer NOT NULL,
    created_at double precision NOT NULL,
    definition json NOT NULL
);


--
-- Name: assistants; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.assistants (
    tenant text NOT NULL,
    id text NOT NULL,
    version integer NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL
);


--
-- Name: audit; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.audit (
    "position" bigint NOT NULL,
    created_at double precision NOT NULL,
    action text NOT NULL,
    subject text,
    tenant text,
    thread_id text,
    run_id text,
    once bytea,
    details json NOT NULL
);


--
-- Name: audit_position_seq; Type: SEQUENCE; Schema: stored; Owner: -
--

CREATE SEQUENCE stored.audit_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: audit_position_seq; Type: SEQUENCE OWNED BY; Schema: stored; Owner: -
--

ALTER SEQUENCE stored.audit_position_seq OWNED BY stored.audit."position";


--
-- Name: awake_sandboxes; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.awake_sandboxes (
    thread_id text NOT NULL,
    period text NOT NULL,
    tenant text NOT NULL,
    caller_key text,
    awake_until double precision NOT NULL,
    counted_until double precision,
    stopping_until double precision
);


--
-- Name: checkpoints; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.checkpoints (
    "position" bigint NOT NULL,
    thread_id text NOT NULL,
    namespace text NOT NULL,
    id text NOT NULL,
    parent_id text,
    run_id text NOT NULL,
    whole boolean NOT NULL,
    metadata bytea NOT NULL,
    state bytea NOT NULL,
    refs json
);


--
-- Name: checkpoints_position_seq; Type: SEQUENCE; Schema: stored; Owner: -
--

CREATE SEQUENCE stored.checkpoints_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: checkpoints_position_seq; Type: SEQUENCE OWNED BY; Schema: stored; Owner: -
--

ALTER SEQUENCE stored.checkpoints_position_seq OWNED BY stored.checkpoints."position";


--
-- Name: commands; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.commands (
    thread_id text NOT NULL,
    key text NOT NULL,
    instance_id text NOT NULL,
    claim text NOT NULL
);


--
-- Name: crons; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.crons (
    id text NOT NULL,
    tenant text NOT NULL,
    thread_id text,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    due_at double precision,
    definition json NOT NULL
);


--
-- Name: direct_commands; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.direct_commands (
    thread_id text NOT NULL,
    key text NOT NULL,
    digest text NOT NULL,
    job text NOT NULL,
    instance_id text NOT NULL,
    created_at double precision NOT NULL,
    result json
);


--
-- Name: grants; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.grants (
    tenant text NOT NULL,
    gate text NOT NULL,
    digest text NOT NULL,
    pattern json NOT NULL,
    created_at double precision NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.jobs (
    name text NOT NULL,
    ran_at double precision NOT NULL,
    owner text
);


--
-- Name: memories; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.memories (
    "position" bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    namespace text NOT NULL COLLATE pg_catalog."C",
    tenant text,
    kind text NOT NULL,
    status text NOT NULL,
    content text NOT NULL,
    data json NOT NULL,
    source_type text NOT NULL,
    source_id text NOT NULL,
    confidence double precision NOT NULL,
    tags json NOT NULL,
    supersedes json NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    effective_at double precision NOT NULL,
    expires_at double precision,
    identity text,
    reflected boolean NOT NULL,
    folded text NOT NULL,
    terms text NOT NULL,
    tag_terms text NOT NULL,
    embedding_model text NOT NULL,
    embedding real[]
);


--
-- Name: memories_position_seq; Type: SEQUENCE; Schema: stored; Owner: -
--

CREATE SEQUENCE stored.memories_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: memories_position_seq; Type: SEQUENCE OWNED BY; Schema: stored; Owner: -
--

ALTER SEQUENCE stored.memories_position_seq OWNED BY stored.memories."position";


--
-- Name: replicas; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.replicas (
    id text NOT NULL,
    heartbeat_at double precision NOT NULL,
    steady_since double precision NOT NULL,
    url text,
    key text NOT NULL,
    draining boolean NOT NULL,
    backend_pid integer
);


--
-- Name: runs; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.runs (
    id text NOT NULL,
    thread_id text NOT NULL,
    created_at double precision NOT NULL,
    route text NOT NULL,
    input json NOT NULL,
    idempotency_key text,
    status text NOT NULL,
    error json,
    cancelling boolean NOT NULL,
    attempts integer NOT NULL,
    attempted_from text,
    caller json,
    caller_key text,
    resumption json,
    output bytea,
    stop_reason text,
    input_tokens bigint DEFAULT '0'::bigint NOT NULL,
    cached_tokens bigint DEFAULT '0'::bigint NOT NULL,
    output_tokens bigint DEFAULT '0'::bigint NOT NULL,
    reasoning_tokens bigint DEFAULT '0'::bigint NOT NULL,
    "position" integer DEFAULT 0 NOT NULL,
    started_at double precision,
    ended_at double precision,
    from_checkpoint text,
    checkpoint_id text,
    pause json,
    options json,
    not_before double precision,
    rolling_back boolean DEFAULT false NOT NULL,
    hidden boolean DEFAULT false NOT NULL
);


--
-- Name: sandbox_holds; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.sandbox_holds (
    thread_id text NOT NULL,
    replica text NOT NULL
);


--
-- Name: segments; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.segments (
    thread_id text NOT NULL,
    namespace text NOT NULL,
    channel text NOT NULL,
    stop bigint NOT NULL,
    start bigint NOT NULL,
    data bytea NOT NULL
);


--
-- Name: signing_keys; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.signing_keys (
    purpose text NOT NULL,
    key bytea NOT NULL
);


--
-- Name: store_items; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.store_items (
    "position" bigint NOT NULL,
    tenant text NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    ttl double precision,
    expires_at double precision,
    size integer NOT NULL,
    value text NOT NULL,
    vectors bytea
);


--
-- Name: store_items_position_seq; Type: SEQUENCE; Schema: stored; Owner: -
--

CREATE SEQUENCE stored.store_items_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: store_items_position_seq; Type: SEQUENCE OWNED BY; Schema: stored; Owner: -
--

ALTER SEQUENCE stored.store_items_position_seq OWNED BY stored.store_items."position";


--
-- Name: thread_labels; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.thread_labels (
    thread_id text NOT NULL,
    label bytea NOT NULL
);


--
-- Name: threads; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.threads (
    id text NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    metadata json NOT NULL,
    status text NOT NULL,
    last_error json,
    pause json,
    owner text,
    epoch integer NOT NULL,
    run_id text,
    sandbox_name text,
    workspace_id text,
    workspace_loss json,
    deleting boolean NOT NULL,
    incarnation text NOT NULL,
    subject text,
    stamp json,
    routes json NOT NULL,
    input_tokens bigint DEFAULT '0'::bigint NOT NULL,
    cached_tokens bigint DEFAULT '0'::bigint NOT NULL,
    output_tokens bigint DEFAULT '0'::bigint NOT NULL,
    reasoning_tokens bigint DEFAULT '0'::bigint NOT NULL,
    queued integer DEFAULT 0 NOT NULL,
    tenant text,
    ttl double precision,
    ttl_strategy text,
    pruned_at double precision,
    title text,
    search_text text
);


--
-- Name: usage; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.usage (
    "position" bigint NOT NULL,
    day date NOT NULL,
    tenant text NOT NULL,
    caller_key text,
    merged boolean DEFAULT false NOT NULL,
    input_tokens bigint DEFAULT '0'::bigint NOT NULL,
    cached_tokens bigint DEFAULT '0'::bigint NOT NULL,
    output_tokens bigint DEFAULT '0'::bigint NOT NULL,
    reasoning_tokens bigint DEFAULT '0'::bigint NOT NULL,
    sandbox_seconds double precision DEFAULT '0'::double precision NOT NULL
);


--
-- Name: usage_position_seq; Type: SEQUENCE; Schema: stored; Owner: -
--

CREATE SEQUENCE stored.usage_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: usage_position_seq; Type: SEQUENCE OWNED BY; Schema: stored; Owner: -
--

ALTER SEQUENCE stored.usage_position_seq OWNED BY stored.usage."position";


--
-- Name: webhooks; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.webhooks (
    run_id text NOT NULL,
    thread_id text,
    due_at double precision NOT NULL,
    attempts integer DEFAULT 0 NOT NULL
);


--
-- Name: writes; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.writes (
    thread_id text NOT NULL,
    namespace text NOT NULL,
    checkpoint_id text NOT NULL,
    task_id text NOT NULL,
    slot integer NOT NULL,
    task_path text NOT NULL,
    channel text NOT NULL,
    value bytea NOT NULL
);


--
-- Name: audit position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.audit ALTER COLUMN "position" SET DEFAULT nextval('stored.audit_position_seq'::regclass);


--
-- Name: checkpoints position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.checkpoints ALTER COLUMN "position" SET DEFAULT nextval('stored.checkpoints_position_seq'::regclass);


--
-- Name: memories position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.memories ALTER COLUMN "position" SET DEFAULT nextval('stored.memories_position_seq'::regclass);


--
-- Name: store_items position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.store_items ALTER COLUMN "position" SET DEFAULT nextval('stored.store_items_position_seq'::regclass);


--
-- Name: usage position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.usage ALTER COLUMN "position" SET DEFAULT nextval('stored.usage_position_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.alembic_version (version_num) FROM stdin;
0010
\.


--
-- Data for Name: assistant_versions; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.assistant_versions (tenant, assistant_id, version, created_at, definition) FROM stdin;
	0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3	1	1798758169.516144	{"graph_id": "coder", "name": "F\\u00efrst", "description": null, "config": {}, "context": {}, "metadata": {}}
	0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3	2	1798758169.536488	{"graph_id": "coder", "name": "Second", "description": null, "config": {}, "context": {}, "metadata": {}}
\.


--
-- Data for Name: assistants; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.assistants (tenant, id, version, created_at, updated_at) FROM stdin;
	0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3	2	1798758169.516144	1798758169.538844
\.


--
-- Data for Name: audit; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.audit ("position", created_at, action, subject, tenant, thread_id, run_id, once, details) FROM stdin;
1	1798758168.88678	run.started	\N	\N	Done/é	851decd2-d11a-453d-9152-4690f4478077	\N	{"route": "/coder#agent"}
2	1798758168.966568	run.ended	\N	\N	Done/é	851decd2-d11a-453d-9152-4690f4478077	\N	{"route": "/coder#agent", "status": "success"}
3	1798758168.989125	run.started	\N	\N	granted	12ebc8cb-e8ce-4d72-b959-391a51efc909	\N	{"route": "/coder#agent"}
4	1798758169.083659	approval.requested	\N	\N	granted	12ebc8cb-e8ce-4d72-b959-391a51efc909	\N	{"prompt": "perm-d18faead57238f22c8eb372c53a8bb457e635060f26df0ede70edb48d4e9502a", "kind": "command", "command": "true"}
5	1798758169.085452	run.ended	\N	\N	granted	12ebc8cb-e8ce-4d72-b959-391a51efc909	\N	{"route": "/coder#agent", "status": "interrupted"}
6	1798758169.097482	approval.answered	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\N	{"prompt": "perm-d18faead57238f22c8eb372c53a8bb457e635060f26df0ede70edb48d4e9502a", "kind": "command", "command": "true", "decision": "always"}
7	1798758169.102098	grant.added	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\N	{"gate": "bash", "pattern": "true"}
8	1798758169.108161	run.started	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\N	{"route": "/coder#agent", "resumes": true}
9	1798758169.165416	command.started	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\\x479ae5eaddc6732585c320dc6f622063	{"command": "true", "key": "1c115b49d0f41c28c39b1cb0df92157f"}
10	1798758169.182446	command.ended	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\\x1e35eec9634e1683fc1c17b7b8ad334c	{"command": "true", "exit_code": 0, "key": "1c115b49d0f41c28c39b1cb0df92157f"}
11	1798758169.20288	run.ended	\N	\N	granted	8c058313-470b-48ba-a5e1-9010561c2354	\N	{"route": "/coder#agent", "status": "success"}
12	1798758169.210526	run.started	\N	\N	parked	50c0241c-342d-429a-ab8a-8b75f8f723b5	\N	{"route": "/coder#agent"}
13	1798758169.265959	approval.requested	\N	\N	parked	50c0241c-342d-429a-ab8a-8b75f8f723b5	\N	{"prompt": "perm-74160829c2e25ad1568b3c91c194673b99b91c0686e8a944a9ebb48850e301d0", "kind": "command", "command": "echo parked"}
14	1798758169.266593	run.ended	\N	\N	parked	50c0241c-342d-429a-ab8a-8b75f8f723b5	\N	{"route": "/coder#agent", "status": "interrupted"}
15	1798758169.310888	run.started	\N	\N	fact	d3ba36a1-b275-4d6d-9caa-f340e94f4219	\N	{"route": "/keeper#agent"}
16	1798758169.398262	run.ended	\N	\N	fact	d3ba36a1-b275-4d6d-9caa-f340e94f4219	\N	{"route": "/keeper#agent", "status": "success"}
17	1798758169.411939	thread.deleted	\N	\N	fact	\N	\N	{"by": "request"}
18	1798758169.623093	run.started	\N	\N	Done/é	6e63a939-92f9-41b7-bb16-4508b5f0b8d9	\N	{"route": "/coder#agent"}
19	1798758169.65778	run.ended	\N	\N	Done/é	6e63a939-92f9-41b7-bb16-4508b5f0b8d9	\N	{"route": "/coder#agent", "status": "success"}
20	1798758169.667655	run.started	\N	\N	in flight	31c28564-05c3-453f-b984-cbc83e710487	\N	{"route": "/coder#agent"}
21	1798758169.69381	run.queued	\N	\N	in flight	91875a22-d9e5-407d-b4de-b74945f4229c	\N	{"route": "/coder#agent"}
\.


--
-- Data for Name: awake_sandboxes; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.awake_sandboxes (thread_id, period, tenant, caller_key, awake_until, counted_until, stopping_until) FROM stdin;
granted	b8f01df2250d4abd8e1bfefeaf878f7d		\N	1798758784.130461	1798758169.158795	\N
parked	guess:7b54766e6f9a4c6d93239558994a27ac		\N	1798758784.231525	\N	\N
\.


--
-- Data for Name: checkpoints; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.checkpoints ("position", thread_id, namespace, id, parent_id, run_id, whole, metadata, state, refs) FROM stdin;
1	Done/é		1f2056e4-c72c-6264-bfff-7cad4e0108f7	\N	851decd2-d11a-453d-9152-4690f4478077	t	\\x6d73677061636b3a85a6736f75726365a5696e707574a473746570ffa7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92438353164656364322d643131612d343533642d393135322d343639306634343738303737	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34382e3930333730382b30303a3030a26964d92431663230353665342d633732632d363236342d626666662d376361643465303130386637ae6368616e6e656c5f76616c75657381a95f5f73746172745f5f81a86d6573736167657391c7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462626430373261392d356139332d343033642d393532382d393462373335643961643065b36d6f64656c5f76616c69646174655f6a736f6eb06368616e6e656c5f76657273696f6e7381a95f5f73746172745f5f01ad76657273696f6e735f7365656e81a95f5f696e7075745f5f80b0757064617465645f6368616e6e656c7391a95f5f73746172745f5f	\N
2	Done/é		1f2056e4-c734-64e4-8000-6a04fc7236e5	1f2056e4-c72c-6264-bfff-7cad4e0108f7	851decd2-d11a-453d-9152-4690f4478077	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657000a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92438353164656364322d643131612d343533642d393135322d343639306634343738303737	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34382e3930373034342b30303a3030a26964d92431663230353665342d633733342d363465342d383030302d366130346663373233366535ae6368616e6e656c5f76616c75657382a86d6573736167657391c7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462626430373261392d356139332d343033642d393532382d393462373335643961643065b36d6f64656c5f76616c69646174655f6a736f6eaf6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7383a95f5f73746172745f5f02a86d6573736167657302af6272616e63683a746f3a6d6f64656c02ad76657273696f6e735f7365656e82a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	\N
3	Done/é		1f2056e4-c78a-6563-8001-842acfe292c6	1f2056e4-c734-64e4-8000-6a04fc7236e5	851decd2-d11a-453d-9152-4690f4478077	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657001a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92438353164656364322d643131612d343533642d393135322d343639306634343738303737	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34382e3934323237352b30303a3030a26964d92431663230353665342d633738612d363536332d383030312d383432616366653239326336ae6368616e6e656c5f76616c75657381a65f6e6f746573a0b06368616e6e656c5f76657273696f6e7384a95f5f73746172745f5f02a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7392a65f6e6f746573a86d65737361676573	{"messages": ["list", [[0, 2]]]}
4	granted		1f2056e4-c80a-6361-bfff-af0f5d7f9b52	\N	12ebc8cb-e8ce-4d72-b959-391a51efc909	t	\\x6d73677061636b3a85a6736f75726365a5696e707574a473746570ffa7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92431326562633863622d653863652d346437322d623935392d333931613531656663393039	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34382e3939343638312b30303a3030a26964d92431663230353665342d633830612d363336312d626666662d616630663564376639623532ae6368616e6e656c5f76616c75657381a95f5f73746172745f5f81a86d6573736167657391c7b80594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ae73746f726564206772616e746564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462636165623430322d633434332d346137652d383639322d323833333831333466343531b36d6f64656c5f76616c69646174655f6a736f6eb06368616e6e656c5f76657273696f6e7381a95f5f73746172745f5f01ad76657273696f6e735f7365656e81a95f5f696e7075745f5f80b0757064617465645f6368616e6e656c7391a95f5f73746172745f5f	\N
5	granted		1f2056e4-c833-6d27-8000-226021627bfa	1f2056e4-c80a-6361-bfff-af0f5d7f9b52	12ebc8cb-e8ce-4d72-b959-391a51efc909	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657000a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92431326562633863622d653863652d346437322d623935392d333931613531656663393039	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3031313639362b30303a3030a26964d92431663230353665342d633833332d366432372d383030302d323236303231363237626661ae6368616e6e656c5f76616c75657382a86d6573736167657391c7b80594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ae73746f726564206772616e746564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462636165623430322d633434332d346137652d383639322d323833333831333466343531b36d6f64656c5f76616c69646174655f6a736f6eaf6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7383a95f5f73746172745f5f02a86d6573736167657302af6272616e63683a746f3a6d6f64656c02ad76657273696f6e735f7365656e82a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	\N
6	granted		1f2056e4-c854-69eb-8001-0780160576c6	1f2056e4-c833-6d27-8000-226021627bfa	12ebc8cb-e8ce-4d72-b959-391a51efc909	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657001a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92431326562633863622d653863652d346437322d623935392d333931613531656663393039	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3032353133322b30303a3030a26964d92431663230353665342d633835342d363965622d383030312d303738303136303537366336ae6368616e6e656c5f76616c75657382a65f6e6f746573a0ae5f5f70726567656c5f7461736b7391c75a0193af6c616e6767726170682e7479706573a453656e6492a5746f6f6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64a474727565a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ae5f5f70726567656c5f7461736b7303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7393ae5f5f70726567656c5f7461736b73a65f6e6f746573a86d65737361676573	{"messages": ["list", [[0, 2]]]}
7	granted		1f2056e4-c9df-68d6-8002-2b2796cf13b6	1f2056e4-c854-69eb-8001-0780160576c6	8c058313-470b-48ba-a5e1-9010561c2354	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657002a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92438633035383331332d343730622d343862612d613565312d393031303536316332333534	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3138363930362b30303a3030a26964d92431663230353665342d633964662d363864362d383030322d326232373936636631336236ae6368616e6e656c5f76616c75657383a65f6e6f746573a0ae5f5f70726567656c5f7461736b7390af6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657304af6272616e63683a746f3a6d6f64656c04a65f6e6f74657303ae5f5f70726567656c5f7461736b7304ad76657273696f6e735f7365656e85a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02ad5f5f696e746572727570745f5f85a86d6573736167657303a65f6e6f74657303a95f5f73746172745f5f02ae5f5f70726567656c5f7461736b7303af6272616e63683a746f3a6d6f64656c03a5746f6f6c7380b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	{"messages": ["list", [[0, 3]]]}
8	granted		1f2056e4-c9f6-6291-8003-520aafa219f4	1f2056e4-c9df-68d6-8002-2b2796cf13b6	8c058313-470b-48ba-a5e1-9010561c2354	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657003a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92438633035383331332d343730622d343862612d613565312d393031303536316332333534	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3139363136332b30303a3030a26964d92431663230353665342d633966362d363239312d383030332d353230616166613231396634ae6368616e6e656c5f76616c75657382a65f6e6f746573a0ae5f5f70726567656c5f7461736b7390b06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657305af6272616e63683a746f3a6d6f64656c05a65f6e6f74657303ae5f5f70726567656c5f7461736b7304ad76657273696f6e735f7365656e85a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c04ad5f5f696e746572727570745f5f85a86d6573736167657303a65f6e6f74657303a95f5f73746172745f5f02ae5f5f70726567656c5f7461736b7303af6272616e63683a746f3a6d6f64656c03a5746f6f6c7380b0757064617465645f6368616e6e656c7391a86d65737361676573	{"messages": ["list", [[0, 4]]]}
9	parked		1f2056e4-ca24-6de6-bfff-9a416400551e	\N	50c0241c-342d-429a-ab8a-8b75f8f723b5	t	\\x6d73677061636b3a85a6736f75726365a5696e707574a473746570ffa7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92435306330323431632d333432642d343239612d616238612d386237356638663732336235	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3231353332332b30303a3030a26964d92431663230353665342d636132342d366465362d626666662d396134313634303035353165ae6368616e6e656c5f76616c75657381a95f5f73746172745f5f81a86d6573736167657391c7b70594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ad73746f726564207061726b6564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92433356262353236332d343838312d343032342d623036372d613633386537383638306331b36d6f64656c5f76616c69646174655f6a736f6eb06368616e6e656c5f76657273696f6e7381a95f5f73746172745f5f01ad76657273696f6e735f7365656e81a95f5f696e7075745f5f80b0757064617465645f6368616e6e656c7391a95f5f73746172745f5f	\N
10	parked		1f2056e4-ca27-6d66-8000-62e5f321022d	1f2056e4-ca24-6de6-bfff-9a416400551e	50c0241c-342d-429a-ab8a-8b75f8f723b5	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657000a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92435306330323431632d333432642d343239612d616238612d386237356638663732336235	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3231363533312b30303a3030a26964d92431663230353665342d636132372d366436362d383030302d363265356633323130323264ae6368616e6e656c5f76616c75657382a86d6573736167657391c7b70594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ad73746f726564207061726b6564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92433356262353236332d343838312d343032342d623036372d613633386537383638306331b36d6f64656c5f76616c69646174655f6a736f6eaf6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7383a95f5f73746172745f5f02a86d6573736167657302af6272616e63683a746f3a6d6f64656c02ad76657273696f6e735f7365656e82a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	\N
11	parked		1f2056e4-ca42-6da1-8001-a4012a38d291	1f2056e4-ca27-6d66-8000-62e5f321022d	50c0241c-342d-429a-ab8a-8b75f8f723b5	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657001a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92435306330323431632d333432642d343239612d616238612d386237356638663732336235	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3232373536372b30303a3030a26964d92431663230353665342d636134322d366461312d383030312d613430313261333864323931ae6368616e6e656c5f76616c75657382a65f6e6f746573a0ae5f5f70726567656c5f7461736b7391c7610193af6c616e6767726170682e7479706573a453656e6492a5746f6f6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64ab6563686f207061726b6564a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ae5f5f70726567656c5f7461736b7303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7393ae5f5f70726567656c5f7461736b73a65f6e6f746573a86d65737361676573	{"messages": ["list", [[0, 2]]]}
17	Done/é		1f2056e4-ce1f-6ef8-8002-d7824082c5ba	1f2056e4-c78a-6563-8001-842acfe292c6	6e63a939-92f9-41b7-bb16-4508b5f0b8d9	t	\\x6d73677061636b3a85a6736f75726365a5696e707574a47374657002a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92436653633613933392d393266392d343162372d626231362d343530386235663062386439	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3633323639392b30303a3030a26964d92431663230353665342d636531662d366566382d383030322d643738323430383263356261ae6368616e6e656c5f76616c75657382a65f6e6f746573a0a95f5f73746172745f5f81a86d6573736167657391c7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92431353963313230382d333339332d346139362d626466392d666462643534653833646264b36d6f64656c5f76616c69646174655f6a736f6eb06368616e6e656c5f76657273696f6e7384a95f5f73746172745f5f04a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7391a95f5f73746172745f5f	{"messages": ["list", [[0, 2]]]}
18	Done/é		1f2056e4-ce24-6e4c-8003-4a5d834cff82	1f2056e4-ce1f-6ef8-8002-d7824082c5ba	6e63a939-92f9-41b7-bb16-4508b5f0b8d9	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657003a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92436653633613933392d393266392d343162372d626231362d343530386235663062386439	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3633343734322b30303a3030a26964d92431663230353665342d636532342d366534632d383030332d346135643833346366663832ae6368616e6e656c5f76616c75657382a65f6e6f746573a0af6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7384a95f5f73746172745f5f05a86d6573736167657305af6272616e63683a746f3a6d6f64656c05a65f6e6f74657303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f04a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	{"messages": ["list", [[0, 3]]]}
19	Done/é		1f2056e4-ce49-6cd9-8004-2ae9ce3af1b6	1f2056e4-ce24-6e4c-8003-4a5d834cff82	6e63a939-92f9-41b7-bb16-4508b5f0b8d9	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657004a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92436653633613933392d393266392d343162372d626231362d343530386235663062386439	\\x7061727469616c2d6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3634393835302b30303a3030a26964d92431663230353665342d636534392d366364392d383030342d326165396365336166316236ae6368616e6e656c5f76616c75657381a65f6e6f746573a0b06368616e6e656c5f76657273696f6e7384a95f5f73746172745f5f05a86d6573736167657306af6272616e63683a746f3a6d6f64656c06a65f6e6f74657303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f04a56d6f64656c81af6272616e63683a746f3a6d6f64656c05b0757064617465645f6368616e6e656c7391a86d65737361676573	{"messages": ["list", [[0, 4]]]}
20	in flight		1f2056e4-ce82-6201-bfff-f1219de3e011	\N	31c28564-05c3-453f-b984-cbc83e710487	t	\\x6d73677061636b3a85a6736f75726365a5696e707574a473746570ffa7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92433316332383536342d303563332d343533662d623938342d636263383365373130343837	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3637323934302b30303a3030a26964d92431663230353665342d636538322d363230312d626666662d663132313964653365303131ae6368616e6e656c5f76616c75657381a95f5f73746172745f5f81a86d6573736167657391c7ba0594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74b073746f72656420696e20666c69676874b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92433636465383464652d323663372d343262622d626239642d373761383362333237646165b36d6f64656c5f76616c69646174655f6a736f6eb06368616e6e656c5f76657273696f6e7381a95f5f73746172745f5f01ad76657273696f6e735f7365656e81a95f5f696e7075745f5f80b0757064617465645f6368616e6e656c7391a95f5f73746172745f5f	\N
21	in flight		1f2056e4-ce85-69e8-8000-47717de28b71	1f2056e4-ce82-6201-bfff-f1219de3e011	31c28564-05c3-453f-b984-cbc83e710487	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657000a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92433316332383536342d303563332d343533662d623938342d636263383365373130343837	\\x6d73677061636b3a87a17604a27473d920323032362d31322d33315432333a30323a34392e3637343337312b30303a3030a26964d92431663230353665342d636538352d363965382d383030302d343737313764653238623731ae6368616e6e656c5f76616c75657382a86d6573736167657391c7ba0594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74b073746f72656420696e20666c69676874b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92433636465383464652d323663372d343262622d626239642d373761383362333237646165b36d6f64656c5f76616c69646174655f6a736f6eaf6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7383a95f5f73746172745f5f02a86d6573736167657302af6272616e63683a746f3a6d6f64656c02ad76657273696f6e735f7365656e82a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573	\N
\.


--
-- Data for Name: commands; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.commands (thread_id, key, instance_id, claim) FROM stdin;
\.


--
-- Data for Name: crons; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.crons (id, tenant, thread_id, created_at, updated_at, due_at, definition) FROM stdin;
3707b645-bec2-412d-a9e7-85e337b1271a		\N	1798758169.55644	1798758169.55644	\N	{"assistant_id": "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3", "schedule": {"expression": "0 0 29 2 *", "timezone": null, "end_time": null, "enabled": false}, "payload": {"schedule": "0 0 29 2 *", "input": {"messages": "stored hello"}, "assistant_id": "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3", "enabled": false, "config": {"configurable": {"cron_id": "3707b645-bec2-412d-a9e7-85e337b1271a"}}}, "metadata": {}, "grant": {"route": "/coder#agent", "caller": {"tenant": "", "context": {}, "subject": null, "front_end": null}, "run": {"assistant_id": "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3", "input": {"messages": "stored hello"}, "config": {"configurable": {"cron_id": "3707b645-bec2-412d-a9e7-85e337b1271a"}}, "if_not_exists": "create", "on_completion": "delete"}, "may_upload": true, "new_threads": {"sample_id": "53c7cdb3-c264-51ef-a42a-402092fac1a4", "metadata": {}, "subject": null, "tenant": null, "stamp": null, "ttl": [60.0, "stateless"]}}}
\.


--
-- Data for Name: direct_commands; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.direct_commands (thread_id, key, digest, job, instance_id, created_at, result) FROM stdin;
\.


--
-- Data for Name: grants; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.grants (tenant, gate, digest, pattern, created_at) FROM stdin;
	bash	b5bea41b6c623f7c09f1bf24dcae58ebab3c0cdd90ad966bc43a45b44867e12b	"true"	1798758169.099875
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.jobs (name, ran_at, owner) FROM stdin;
\.


--
-- Data for Name: memories; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.memories ("position", id, namespace, tenant, kind, status, content, data, source_type, source_id, confidence, tags, supersedes, created_at, updated_at, effective_at, expires_at, identity, reflected, folded, terms, tag_terms, embedding_model, embedding) FROM stdin;
1	7f06abb303c64bf980e7f474261d3ae9	route=/keeper	\N	semantic	candidate	Zoë likes tea	{"subject": "Zo\\u00eb", "predicate": "likes", "value": "tea"}	tool	remember	1	[]	[]	1798758169.361567	1798758169.361567	1798758169.361567	\N	27ce8ac46a9d209d38e1ab8ae14c7fb3a3223dcbb9685440408b07517817f3ed	f	zoë likes tea	t290528098a6de5 t7bda0ca0404d79 t09e01c70f9b425			\N
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.runs (id, thread_id, created_at, route, input, idempotency_key, status, error, cancelling, attempts, attempted_from, caller, caller_key, resumption, output, stop_reason, input_tokens, cached_tokens, output_tokens, reasoning_tokens, "position", started_at, ended_at, from_checkpoint, checkpoint_id, pause, options, not_before, rolling_back, hidden) FROM stdin;
851decd2-d11a-453d-9152-4690f4478077	Done/é	1798758168.88678	/coder#agent	{"messages": [{"role": "user", "content": "stored hello"}]}	k	completed	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	861	861	2	0	1	1798758168.88678	1798758168.962676	\N	1f2056e4-c78a-6563-8001-842acfe292c6	\N	\N	\N	f	f
12ebc8cb-e8ce-4d72-b959-391a51efc909	granted	1798758168.989125	/coder#agent	{}	\N	completed	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	861	861	7	0	1	1798758168.989125	1798758169.081021	\N	1f2056e4-c854-69eb-8001-0780160576c6	{"route": "/coder#agent", "tenant": "", "params": {}, "decisions": {}, "prompts": [{"id": "perm-d18faead57238f22c8eb372c53a8bb457e635060f26df0ede70edb48d4e9502a", "key": "f2f2f9f1328f4a73527af7fe8e581dd6", "value": {"interruptId": "perm-d18faead57238f22c8eb372c53a8bb457e635060f26df0ede70edb48d4e9502a", "type": "permission-request", "kind": "command", "detail": {"command": "true", "suggestedPattern": "true"}}, "permission": true, "grant": ["bash", "true"]}], "key_salt": ""}	\N	\N	f	f
8c058313-470b-48ba-a5e1-9010561c2354	granted	1798758169.108161	/coder#agent	{}	\N	completed	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	879	879	2	0	2	1798758169.108161	1798758169.202336	\N	1f2056e4-c9f6-6291-8003-520aafa219f4	\N	\N	\N	f	f
50c0241c-342d-429a-ab8a-8b75f8f723b5	parked	1798758169.210526	/coder#agent	{}	\N	completed	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	861	861	9	0	1	1798758169.210526	1798758169.265425	\N	1f2056e4-ca42-6da1-8001-a4012a38d291	{"route": "/coder#agent", "tenant": "", "params": {}, "decisions": {}, "prompts": [{"id": "perm-74160829c2e25ad1568b3c91c194673b99b91c0686e8a944a9ebb48850e301d0", "key": "08277bca5894718321867c3ff02df971", "value": {"interruptId": "perm-74160829c2e25ad1568b3c91c194673b99b91c0686e8a944a9ebb48850e301d0", "type": "permission-request", "kind": "command", "detail": {"command": "echo parked", "suggestedPattern": "echo parked"}}, "permission": true, "grant": ["bash", "echo parked"]}], "key_salt": ""}	\N	\N	f	f
6e63a939-92f9-41b7-bb16-4508b5f0b8d9	Done/é	1798758169.623093	/coder#agent	{"messages": [{"role": "user", "content": "stored hello"}]}	\N	completed	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	867	867	2	0	2	1798758169.623093	1798758169.657097	\N	1f2056e4-ce49-6cd9-8004-2ae9ce3af1b6	\N	{"assistant_id": "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3", "has_input": true, "command": null, "strict_resume": false, "updates": [], "checkpoint_ns": "", "configurable": {}, "context": {}, "metadata": {"by": "sdk"}, "tags": [], "recursion_limit": null, "interrupt_before": null, "interrupt_after": null, "stream_modes": [], "subgraphs": false, "multitask_strategy": "enqueue", "webhook": null}	\N	f	f
31c28564-05c3-453f-b984-cbc83e710487	in flight	1798758169.667655	/coder#agent	{"messages": [{"role": "user", "content": "stored in flight"}]}	\N	running	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	0	0	0	0	1	1798758169.667655	\N	\N	\N	\N	\N	\N	f	f
91875a22-d9e5-407d-b4de-b74945f4229c	in flight	1798758169.692197	/coder#agent	{"messages": [{"role": "user", "content": "stored hello"}]}	\N	pending	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	0	0	0	0	2	\N	\N	\N	\N	\N	\N	\N	f	f
\.


--
-- Data for Name: sandbox_holds; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.sandbox_holds (thread_id, replica) FROM stdin;
granted	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64
parked	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64
\.


--
-- Data for Name: segments; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.segments (thread_id, namespace, channel, stop, start, data) FROM stdin;
Done/é		messages	2	0	\\x6d73677061636b3a92c4c16d73677061636b3ac7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462626430373261392d356139332d343033642d393532382d393462373335643961643065b36d6f64656c5f76616c69646174655f6a736f6ec501f26d73677061636b3ac801e60594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74ab48c3a96c6c6f20f09fa7b5b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6ea473746f70aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92438353164656364322d643131612d343533642d393135322d343639306634343738303737a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132636535372d373936312d373565652d393034632d383637633831313037303262aa746f6f6c5f63616c6c7390b2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd035dad6f75747075745f746f6b656e7302ac746f74616c5f746f6b656e73cd035fb3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd035db46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6e
granted		messages	2	0	\\x6d73677061636b3a92c4c36d73677061636b3ac7b80594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ae73746f726564206772616e746564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462636165623430322d633434332d346137652d383639322d323833333831333466343531b36d6f64656c5f76616c69646174655f6a736f6ec502296d73677061636b3ac8021d0594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a0b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6eaa746f6f6c5f63616c6c73aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92431326562633863622d653863652d346437322d623935392d333931613531656663393039a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132636535372d373962392d373339322d623533322d366539643134323863666232aa746f6f6c5f63616c6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64a474727565a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd035dad6f75747075745f746f6b656e7307ac746f74616c5f746f6b656e73cd0364b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd035db46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6e
granted		messages	3	2	\\x6d73677061636b3a91c501186d73677061636b3ac8010c0594bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676589a7636f6e74656e74d92b7b227374646f7574223a2022222c2022737464657272223a2022222c202265786974436f6465223a20307db16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a4746f6f6ca46e616d65a772756e42617368a26964d9276c635f38343766656238622d623537342d343237302d393438332d393630336538666236363234ac746f6f6c5f63616c6c5f6964a863616c6c5f305f30a86172746966616374c0a6737461747573a773756363657373b36d6f64656c5f76616c69646174655f6a736f6e
granted		messages	4	3	\\x6d73677061636b3a91c501eb6d73677061636b3ac801df0594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a452616e2eb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6ea473746f70aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92438633035383331332d343730622d343862612d613565312d393031303536316332333534a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132636535372d376136372d373365622d383761632d346332363233366363383366aa746f6f6c5f63616c6c7390b2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd036fad6f75747075745f746f6b656e7302ac746f74616c5f746f6b656e73cd0371b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd036fb46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6e
parked		messages	2	0	\\x6d73677061636b3a92c4c26d73677061636b3ac7b70594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ad73746f726564207061726b6564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92433356262353236332d343838312d343032342d623036372d613633386537383638306331b36d6f64656c5f76616c69646174655f6a736f6ec502306d73677061636b3ac802240594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a0b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6eaa746f6f6c5f63616c6c73aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92435306330323431632d333432642d343239612d616238612d386237356638663732336235a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132636535372d376138362d373639322d386537642d653735383065376466613234aa746f6f6c5f63616c6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64ab6563686f207061726b6564a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd035dad6f75747075745f746f6b656e7309ac746f74616c5f746f6b656e73cd0366b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd035db46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6e
Done/é		messages	3	2	\\x6d73677061636b3a91c4c16d73677061636b3ac7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92431353963313230382d333339332d346139362d626466392d666462643534653833646264b36d6f64656c5f76616c69646174655f6a736f6e
Done/é		messages	4	3	\\x6d73677061636b3a91c501f26d73677061636b3ac801e60594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74ab48c3a96c6c6f20f09fa7b5b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6ea473746f70aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92436653633613933392d393266392d343162372d626231362d343530386235663062386439a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132636535372d376332642d373435372d613762342d663033366630346665623232aa746f6f6c5f63616c6c7390b2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd0363ad6f75747075745f746f6b656e7302ac746f74616c5f746f6b656e73cd0365b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd0363b46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6e
\.


--
-- Data for Name: signing_keys; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.signing_keys (purpose, key) FROM stdin;
\.


--
-- Data for Name: store_items; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.store_items ("position", tenant, namespace, key, created_at, updated_at, ttl, expires_at, size, value, vectors) FROM stdin;
1		peopleZoë	drink	1798758169.577359	1798758169.577359	\N	\N	15	{"likes":"tea"}	\N
\.


--
-- Data for Name: thread_labels; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.thread_labels (thread_id, label) FROM stdin;
4a7596f9-5bf9-43f4-8189-c6db1663d8c8	\\x55ec98760b7161379788768d290c4ac0
parked	\\x3c706c11fc058b3498d9538b91fd9021
parked	\\x7b3446a382f235d9c11180c5853f6a6a
parked	\\xae88a669378edb5f690a7b613e8eb125
granted	\\x9c75fe145949378c7e08448809d33ff0
granted	\\x3c706c11fc058b3498d9538b91fd9021
granted	\\x7b3446a382f235d9c11180c5853f6a6a
granted	\\xae88a669378edb5f690a7b613e8eb125
Done/é	\\x3c706c11fc058b3498d9538b91fd9021
Done/é	\\xae4fc63e986d5c1edcaafade49b71a2f
Done/é	\\xae88a669378edb5f690a7b613e8eb125
in flight	\\x3c706c11fc058b3498d9538b91fd9021
in flight	\\x7b3446a382f235d9c11180c5853f6a6a
in flight	\\xae88a669378edb5f690a7b613e8eb125
\.


--
-- Data for Name: threads; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.threads (id, created_at, updated_at, metadata, status, last_error, pause, owner, epoch, run_id, sandbox_name, workspace_id, workspace_loss, deleting, incarnation, subject, stamp, routes, input_tokens, cached_tokens, output_tokens, reasoning_tokens, queued, tenant, ttl, ttl_strategy, pruned_at, title, search_text) FROM stdin;
4a7596f9-5bf9-43f4-8189-c6db1663d8c8	1798758168.978207	1798758168.978207	{"title": "\\u00dcnused"}	idle	\N	\N	\N	0	\N	\N	\N	\N	f	54fd2171f94042f8973d6e081c6db7bf	\N	\N	[]	0	0	0	0	0	\N	\N	\N	\N	\N	 4a7596f9-5bf9-43f4-8189-c6db1663d8c8
parked	1798758169.209425	1798758169.298444	{"route": "/coder#agent"}	interrupted	\N	{"route": "/coder#agent", "tenant": "", "params": {}, "decisions": {}, "prompts": [{"id": "perm-74160829c2e25ad1568b3c91c194673b99b91c0686e8a944a9ebb48850e301d0", "key": "08277bca5894718321867c3ff02df971", "value": {"interruptId": "perm-74160829c2e25ad1568b3c91c194673b99b91c0686e8a944a9ebb48850e301d0", "type": "permission-request", "kind": "command", "detail": {"command": "echo parked", "suggestedPattern": "echo parked"}}, "permission": true, "grant": ["bash", "echo parked"]}], "key_salt": ""}	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64	1	\N	parked-133d4f2922e77292e934	\N	\N	f	eabeb1a702484ff4953fd8240b15fbbc	\N	\N	["/coder#agent"]	861	861	9	0	0	\N	\N	\N	\N	Rénamed	renamed parked
granted	1798758168.987789	1798758169.594651	{"route": "/coder#agent", "owner": "Zo\\u00eb"}	idle	\N	\N	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64	2	\N	granted-e63211daa3d9fcb9a31d	e027fe10693194ea	\N	f	c34e8c2496ba49c782eabac42f8358f9	\N	\N	["/coder#agent"]	1740	1740	9	0	0	\N	1576800000	delete	\N	stored granted	stored granted granted
Done/é	1798758168.87813	1798758169.655452	{"route": "/coder#agent", "graph_id": "coder", "assistant_id": "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3"}	idle	\N	\N	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64	2	\N	\N	\N	\N	f	f41bc386993a473faa577d946c410697	\N	\N	["/coder#agent"]	1728	1728	4	0	0	\N	\N	\N	\N	stored hello	stored hello done/e
in flight	1798758169.666161	1798758169.695647	{"route": "/coder#agent"}	busy	\N	\N	f7b2625e-a01f-4e3e-bcd0-c4491e9f8f64	1	31c28564-05c3-453f-b984-cbc83e710487	\N	\N	\N	f	2a2b7368c760499b9c0977b44caee274	\N	\N	["/coder#agent"]	0	0	0	0	1	\N	\N	\N	\N	stored in flight	stored in flight in flight
\.


--
-- Data for Name: usage; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.usage ("position", day, tenant, caller_key, merged, input_tokens, cached_tokens, output_tokens, reasoning_tokens, sandbox_seconds) FROM stdin;
1	2026-12-31		unidentified	f	861	861	2	0	0
2	2026-12-31		unidentified	f	861	861	7	0	0
3	2026-12-31		unidentified	f	879	879	2	0	0
4	2026-12-31		unidentified	f	861	861	9	0	0
5	2026-12-31		unidentified	f	2608	2582	28	0	0
6	2026-12-31		unidentified	f	867	867	2	0	0
\.


--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.webhooks (run_id, thread_id, due_at, attempts) FROM stdin;
\.


--
-- Data for Name: writes; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.writes (thread_id, namespace, checkpoint_id, task_id, slot, task_path, channel, value) FROM stdin;
granted		1f2056e4-c854-69eb-8001-0780160576c6	5b5d90ff-2d99-423c-999b-ac6bc855976a	-3	~__pregel_push, 0000000000, 0000000000	__interrupt__	\\x6d73677061636b3a91c7fc0293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584ab696e746572727570744964d9457065726d2d64313866616561643537323338663232633865623337326335336138626234353765363335303630663236646630656465373065646234386434653935303261a474797065b27065726d697373696f6e2d72657175657374a46b696e64a7636f6d6d616e64a664657461696c82a7636f6d6d616e64a474727565b07375676765737465645061747465726ea474727565a26964d9206632663266396631333238663461373335323761663766653865353831646436af726573706f6e73655f736368656d61c0
parked		1f2056e4-ca42-6da1-8001-a4012a38d291	78c2eed0-1ab7-1a8d-b2cb-a5173c2a333d	-3	~__pregel_push, 0000000000, 0000000000	__interrupt__	\\x6d73677061636b3a91c8010a0293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584ab696e746572727570744964d9457065726d2d37343136303832396332653235616431353638623363393163313934363733623939623931633036383665386139343461396562623438383530653330316430a474797065b27065726d697373696f6e2d72657175657374a46b696e64a7636f6d6d616e64a664657461696c82a7636f6d6d616e64ab6563686f207061726b6564b07375676765737465645061747465726eab6563686f207061726b6564a26964d9203038323737626361353839343731383332313836376333666630326466393731af726573706f6e73655f736368656d61c0
\.


--
-- Name: audit_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.audit_position_seq', 21, true);


--
-- Name: checkpoints_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.checkpoints_position_seq', 21, true);


--
-- Name: memories_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.memories_position_seq', 1, true);


--
-- Name: store_items_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.store_items_position_seq', 1, true);


--
-- Name: usage_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.usage_position_seq', 6, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: assistant_versions assistant_versions_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.assistant_versions
    ADD CONSTRAINT assistant_versions_pkey PRIMARY KEY (tenant, assistant_id, version);


--
-- Name: assistants assistants_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.assistants
    ADD CONSTRAINT assistants_pkey PRIMARY KEY (tenant, id);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY ("position");


--
-- Name: awake_sandboxes awake_sandboxes_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.awake_sandboxes
    ADD CONSTRAINT awake_sandboxes_pkey PRIMARY KEY (thread_id);


--
-- Name: checkpoints checkpoints_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY ("position");


--
-- Name: commands commands_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (thread_id, key);


--
-- Name: crons crons_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.crons
    ADD CONSTRAINT crons_pkey PRIMARY KEY (id);


--
-- Name: direct_commands direct_commands_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.direct_commands
    ADD CONSTRAINT direct_commands_pkey PRIMARY KEY (thread_id, key);


--
-- Name: grants grants_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (tenant, gate, digest);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (name);


--
-- Name: memories memories_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY ("position");


--
-- Name: replicas replicas_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


--
-- Name: sandbox_holds sandbox_holds_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.sandbox_holds
    ADD CONSTRAINT sandbox_holds_pkey PRIMARY KEY (thread_id, replica);


--
-- Name: segments segments_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (thread_id, namespace, channel, stop);


--
-- Name: signing_keys signing_keys_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.signing_keys
    ADD CONSTRAINT signing_keys_pkey PRIMARY KEY (purpose);


--
-- Name: store_items store_items_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.store_items
    ADD CONSTRAINT store_items_pkey PRIMARY KEY ("position");


--
-- Name: thread_labels thread_labels_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.thread_labels
    ADD CONSTRAINT thread_labels_pkey PRIMARY KEY (thread_id, label);


--
-- Name: threads threads_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);


--
-- Name: usage usage_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY ("position");


--
-- Name: webhooks webhooks_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (run_id);


--
-- Name: writes writes_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.writes
    ADD CONSTRAINT writes_pkey PRIMARY KEY (thread_id, namespace, checkpoint_id, task_id, slot);


--
-- Name: assistants_by_id; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX assistants_by_id ON stored.assistants USING btree (id);


--
-- Name: audit_by_action; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX audit_by_action ON stored.audit USING btree (action, "position");


--
-- Name: audit_by_age; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX audit_by_age ON stored.audit USING btree (created_at, "position");


--
-- Name: audit_by_subject; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX audit_by_subject ON stored.audit USING btree (subject, "position") WHERE (subject IS NOT NULL);


--
-- Name: audit_by_tenant; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX audit_by_tenant ON stored.audit USING btree (tenant, "position") WHERE (tenant IS NOT NULL);


--
-- Name: audit_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX audit_by_thread ON stored.audit USING btree (thread_id, "position") WHERE (thread_id IS NOT NULL);


--
-- Name: audit_once; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX audit_once ON stored.audit USING btree (once) WHERE (once IS NOT NULL);


--
-- Name: awake_sandboxes_by_caller; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX awake_sandboxes_by_caller ON stored.awake_sandboxes USING btree (caller_key);


--
-- Name: checkpoints_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX checkpoints_by_thread ON stored.checkpoints USING btree (thread_id, namespace, id);


--
-- Name: checkpoints_in_order; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX checkpoints_in_order ON stored.checkpoints USING btree (thread_id, namespace, "position");


--
-- Name: crons_by_due; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX crons_by_due ON stored.crons USING btree (due_at);


--
-- Name: crons_by_tenant; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX crons_by_tenant ON stored.crons USING btree (tenant);


--
-- Name: crons_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX crons_by_thread ON stored.crons USING btree (thread_id);


--
-- Name: direct_commands_by_age; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX direct_commands_by_age ON stored.direct_commands USING btree (thread_id, created_at);


--
-- Name: memories_by_event; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX memories_by_event ON stored.memories USING btree (namespace, kind, effective_at);


--
-- Name: memories_by_expiry; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX memories_by_expiry ON stored.memories USING btree (expires_at);


--
-- Name: memories_by_id; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX memories_by_id ON stored.memories USING btree (id);


--
-- Name: memories_by_identity; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX memories_by_identity ON stored.memories USING btree (identity);


--
-- Name: memories_by_use; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX memories_by_use ON stored.memories USING btree (namespace, status, updated_at);


--
-- Name: memory_terms; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX memory_terms ON stored.memories USING gin (array_to_tsvector(string_to_array(terms, ' '::text))) WITH (fastupdate=off);


--
-- Name: runs_by_caller; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX runs_by_caller ON stored.runs USING btree (caller_key);


--
-- Name: runs_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX runs_by_thread ON stored.runs USING btree (thread_id, idempotency_key);


--
-- Name: runs_in_order; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX runs_in_order ON stored.runs USING btree (thread_id, "position");


--
-- Name: store_items_by_expiry; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX store_items_by_expiry ON stored.store_items USING btree (expires_at);


--
-- Name: store_items_by_name; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX store_items_by_name ON stored.store_items USING btree (tenant, namespace, key);


--
-- Name: threads_by_age; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_age ON stored.threads USING btree (created_at, incarnation);


--
-- Name: threads_by_deleting; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_deleting ON stored.threads USING btree (deleting);


--
-- Name: threads_by_incarnation; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_incarnation ON stored.threads USING btree (incarnation);


--
-- Name: threads_by_label; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_label ON stored.thread_labels USING btree (label, thread_id);


--
-- Name: threads_by_queued; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_queued ON stored.threads USING btree (queued);


--
-- Name: threads_by_status; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_status ON stored.threads USING btree (status);


--
-- Name: threads_by_subject; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_subject ON stored.threads USING btree (subject, created_at, incarnation);


--
-- Name: threads_by_ttl; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_ttl ON stored.threads USING btree (ttl);


--
-- Name: threads_by_use; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_use ON stored.threads USING btree (updated_at);


--
-- Name: usage_by_caller; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX usage_by_caller ON stored.usage USING btree (caller_key, day) WHERE (caller_key IS NOT NULL);


--
-- Name: usage_by_day; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX usage_by_day ON stored.usage USING btree (day, tenant);


--
-- Name: usage_by_merged; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX usage_by_merged ON stored.usage USING btree (merged);


--
-- Name: webhooks_by_due; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX webhooks_by_due ON stored.webhooks USING btree (due_at);


--
-- Name: webhooks_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX webhooks_by_thread ON stored.webhooks USING btree (thread_id);


--
-- Name: audit audit_is_append_only; Type: TRIGGER; Schema: stored; Owner: -
--

CREATE TRIGGER audit_is_append_only BEFORE UPDATE OR TRUNCATE ON stored.audit FOR EACH STATEMENT EXECUTE FUNCTION stored.audit_is_append_only();


--
-- Name: awake_sandboxes awake_sandboxes_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.awake_sandboxes
    ADD CONSTRAINT awake_sandboxes_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- Name: commands commands_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.commands
    ADD CONSTRAINT commands_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id);


--
-- Name: crons crons_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.crons
    ADD CONSTRAINT crons_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- Name: direct_commands direct_commands_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.direct_commands
    ADD CONSTRAINT direct_commands_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- Name: runs runs_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.runs
    ADD CONSTRAINT runs_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id);


--
-- Name: sandbox_holds sandbox_holds_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.sandbox_holds
    ADD CONSTRAINT sandbox_holds_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.awake_sandboxes(thread_id) ON DELETE CASCADE;


--
-- Name: segments segments_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.segments
    ADD CONSTRAINT segments_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- Name: thread_labels thread_labels_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.thread_labels
    ADD CONSTRAINT thread_labels_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- Name: webhooks webhooks_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.webhooks
    ADD CONSTRAINT webhooks_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict NhmwyA3HNY0Vzz6TUOUdwTQH7oKUsNI8Yx1Bfggpgx8eJLfz4A8SS4sh4fq5J3C

