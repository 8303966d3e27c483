--
-- PostgreSQL database dump
--

\restrict iE8shfuerjo8fDG5sL8W36ONnxofyHQQSqo2hXVjvcXMeHIQzsG5GyYvfc113bs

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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alembic_version; Type: TABLE; Schema: stored; Owner: -
--

CREATE TABLE stored.alembic_version (
    version_num character varying(32) NOT NULL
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
    state bytea NOT NULL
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
    draining boolean NOT NULL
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
    reasoning_tokens bigint DEFAULT '0'::bigint NOT NULL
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
    reasoning_tokens bigint DEFAULT '0'::bigint NOT NULL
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
-- Name: checkpoints position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.checkpoints ALTER COLUMN "position" SET DEFAULT nextval('stored.checkpoints_position_seq'::regclass);


--
-- Name: memories position; Type: DEFAULT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.memories ALTER COLUMN "position" SET DEFAULT nextval('stored.memories_position_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.alembic_version (version_num) FROM stdin;
0003
\.


--
-- Data for Name: checkpoints; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.checkpoints ("position", thread_id, namespace, id, parent_id, run_id, whole, metadata, state) FROM stdin;
1	Done/é		1f201e64-e2bf-6b52-8001-d1e56a98def4	1f201e64-de1e-67a6-8000-953946dae26c	5849d47f-d59b-43a9-8318-04bd52915e8c	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657001a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92435383439643437662d643539622d343361392d383331382d303462643532393135653863	\\x6d73677061636b3a87a17604a27473d920323032362d31322d32375431313a31313a34362e3735313732392b30303a3030a26964d92431663230316536342d653262662d366235322d383030312d643165353661393864656634ae6368616e6e656c5f76616c75657382a86d6573736167657392c7b60594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ac73746f7265642068656c6c6fb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92462323661613939612d646535362d343232662d383463372d343738363366626561376533b36d6f64656c5f76616c69646174655f6a736f6ec801e60594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74ab48c3a96c6c6f20f09fa7b5b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6ea473746f70aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92435383439643437662d643539622d343361392d383331382d303462643532393135653863a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132623733332d306566662d373165302d383663382d393132356535313631336535aa746f6f6c5f63616c6c7390b2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd014bad6f75747075745f746f6b656e7302ac746f74616c5f746f6b656e73cd014db3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd014bb46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6ea65f6e6f746573a0b06368616e6e656c5f76657273696f6e7384a95f5f73746172745f5f02a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7392a65f6e6f746573a86d65737361676573
3	granted		1f201e64-e9f9-61ab-8003-b5698804a70a	1f201e64-e99d-6017-8002-a3f126543124	173cb2b0-ba25-4468-9c7c-900aca6b228c	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657003a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92431373363623262302d626132352d343436382d396337632d393030616361366232323863	\\x6d73677061636b3a87a17604a27473d920323032362d31322d32375431313a31313a34372e3530393236302b30303a3030a26964d92431663230316536342d653966392d363161622d383030332d623536393838303461373061ae6368616e6e656c5f76616c75657383a86d6573736167657394c7b80594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ae73746f726564206772616e746564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92435333236343938662d363164302d346536632d613731362d646563333662613338306664b36d6f64656c5f76616c69646174655f6a736f6ec8021d0594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a0b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6eaa746f6f6c5f63616c6c73aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92435306132333235372d613463612d343736302d626164322d353761313438373864373366a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132623733332d313137332d373034612d616637642d363935643035326465323539aa746f6f6c5f63616c6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64a474727565a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd014bad6f75747075745f746f6b656e7307ac746f74616c5f746f6b656e73cd0152b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd014bb46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6ec8010c0594bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676589a7636f6e74656e74d92b7b227374646f7574223a2022222c2022737464657272223a2022222c202265786974436f6465223a20307db16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a4746f6f6ca46e616d65a772756e42617368a26964d9276c635f39663239393836662d646639652d346437372d613039372d633365653035666234303038ac746f6f6c5f63616c6c5f6964a863616c6c5f305f30a86172746966616374c0a6737461747573a773756363657373b36d6f64656c5f76616c69646174655f6a736f6ec801df0594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a452616e2eb16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6ea473746f70aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92431373363623262302d626132352d343436382d396337632d393030616361366232323863a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132623733332d313331662d373562372d393266612d663836336435333661623631aa746f6f6c5f63616c6c7390b2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd015dad6f75747075745f746f6b656e7302ac746f74616c5f746f6b656e73cd015fb3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd015db46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6ea65f6e6f746573a0ae5f5f70726567656c5f7461736b7390b06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657305af6272616e63683a746f3a6d6f64656c05a65f6e6f74657303ae5f5f70726567656c5f7461736b7304ad76657273696f6e735f7365656e85a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c04ad5f5f696e746572727570745f5f85a86d6573736167657303a65f6e6f74657303a95f5f73746172745f5f02ae5f5f70726567656c5f7461736b7303af6272616e63683a746f3a6d6f64656c03a5746f6f6c7380b0757064617465645f6368616e6e656c7391a86d65737361676573
4	parked		1f201e64-eb76-6c17-8001-0d0cc86e7bda	1f201e64-eae9-6ec2-8000-f0c45106a0b7	25a919ca-176f-4329-8514-b281b93fac45	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657001a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92432356139313963612d313736662d343332392d383531342d623238316239336661633435	\\x6d73677061636b3a87a17604a27473d920323032362d31322d32375431313a31313a34372e3636353536302b30303a3030a26964d92431663230316536342d656237362d366331372d383030312d306430636338366537626461ae6368616e6e656c5f76616c75657383a86d6573736167657392c7b70594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74ad73746f726564207061726b6564b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92432333438356266372d316431352d343435332d616164312d316363373666343261333363b36d6f64656c5f76616c69646174655f6a736f6ec802240594ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676589a7636f6e74656e74a0b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746184ad66696e6973685f726561736f6eaa746f6f6c5f63616c6c73aa6d6f64656c5f6e616d65ac6770742d352e342d6d696e69aa7468726561647961726481a66f726967696eb86f70656e61692f636861742f6770742d352e342d6d696e69b1746872656164796172645f72756e5f6964d92432356139313963612d313736662d343332392d383531342d623238316239336661633435a474797065a26169a46e616d65c0a26964d92c6c635f72756e2d2d30316132623733332d313361352d373139352d386433642d643734363362393163336639aa746f6f6c5f63616c6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64ab6563686f207061726b6564a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb2696e76616c69645f746f6f6c5f63616c6c7390ae75736167655f6d6574616461746185ac696e7075745f746f6b656e73cd014bad6f75747075745f746f6b656e7309ac746f74616c5f746f6b656e73cd0154b3696e7075745f746f6b656e5f64657461696c7381aa63616368655f72656164cd014bb46f75747075745f746f6b656e5f64657461696c7381a9726561736f6e696e6700b36d6f64656c5f76616c69646174655f6a736f6ea65f6e6f746573a0ae5f5f70726567656c5f7461736b7391c7610193af6c616e6767726170682e7479706573a453656e6492a5746f6f6c739184a46e616d65a772756e42617368a46172677381a7636f6d6d616e64ab6563686f207061726b6564a26964a863616c6c5f305f30a474797065a9746f6f6c5f63616c6cb06368616e6e656c5f76657273696f6e7385a95f5f73746172745f5f02a86d6573736167657303af6272616e63683a746f3a6d6f64656c03a65f6e6f74657303ae5f5f70726567656c5f7461736b7303ad76657273696f6e735f7365656e83a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01a56d6f64656c81af6272616e63683a746f3a6d6f64656c02b0757064617465645f6368616e6e656c7393ae5f5f70726567656c5f7461736b73a65f6e6f746573a86d65737361676573
6	in flight		1f201e64-f1f2-6ae8-8000-137df71e79d1	1f201e64-f1df-6f0a-bfff-359bfde878d2	f2e87e8c-9e36-4db8-9d39-5048b7c41d1a	t	\\x6d73677061636b3a85a6736f75726365a46c6f6f70a47374657000a7706172656e747380ae6c735f696e746567726174696f6eb66c616e67636861696e5f6372656174655f6167656e74a672756e5f6964d92466326538376538632d396533362d346462382d396433392d353034386237633431643161	\\x6d73677061636b3a87a17604a27473d920323032362d31322d32375431313a31313a34382e3334353439342b30303a3030a26964d92431663230316536342d663166322d366165382d383030302d313337646637316537396431ae6368616e6e656c5f76616c75657382a86d6573736167657391c7ba0594bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676586a7636f6e74656e74b073746f72656420696e20666c69676874b16164646974696f6e616c5f6b776172677380b1726573706f6e73655f6d6574616461746180a474797065a568756d616ea46e616d65c0a26964d92432393337623331622d623861642d343565352d396664362d663633623135316362323230b36d6f64656c5f76616c69646174655f6a736f6eaf6272616e63683a746f3a6d6f64656cc0b06368616e6e656c5f76657273696f6e7383a95f5f73746172745f5f02a86d6573736167657302af6272616e63683a746f3a6d6f64656c02ad76657273696f6e735f7365656e82a95f5f696e7075745f5f80a95f5f73746172745f5f81a95f5f73746172745f5f01b0757064617465645f6368616e6e656c7392af6272616e63683a746f3a6d6f64656ca86d65737361676573
\.


--
-- Data for Name: commands; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.commands (thread_id, key, instance_id, claim) FROM stdin;
\.


--
-- Data for Name: grants; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.grants (tenant, gate, digest, pattern, created_at) FROM stdin;
	bash	b5bea41b6c623f7c09f1bf24dcae58ebab3c0cdd90ad966bc43a45b44867e12b	"true"	1798369907.303259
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
1	532190b68558060058521b1c85073c22	route=/keeper	\N	semantic	candidate	Zoë likes tea	{"subject": "Zo\\u00eb", "predicate": "likes", "value": "tea"}	tool	remember	1	[]	[]	1798369908.035313	1798369908.035313	1798369908.035313	\N	27ce8ac46a9d209d38e1ab8ae14c7fb3a3223dcbb9685440408b07517817f3ed	f	zoë likes tea	t290528098a6de5 t7bda0ca0404d79 t09e01c70f9b425			\N
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.runs (id, thread_id, created_at, route, input, idempotency_key, status, error, cancelling, attempts, attempted_from, caller, caller_key, resumption, output, stop_reason, input_tokens, cached_tokens, output_tokens, reasoning_tokens) FROM stdin;
5849d47f-d59b-43a9-8318-04bd52915e8c	Done/é	1798369906.048398	/coder#agent	{"messages": [{"role": "user", "content": "stored hello"}]}	k	completed	\N	f	1	\N	\N	\N	\N	\N	\N	331	331	2	0
50a23257-a4ca-4760-bad2-57a14878d73f	granted	1798369907.010498	/coder#agent	{}	\N	completed	\N	f	1	\N	\N	\N	\N	\N	\N	331	331	7	0
173cb2b0-ba25-4468-9c7c-900aca6b228c	granted	1798369907.305371	/coder#agent	{}	\N	completed	\N	f	1	\N	\N	\N	\N	\N	\N	349	349	2	0
25a919ca-176f-4329-8514-b281b93fac45	parked	1798369907.571404	/coder#agent	{}	\N	completed	\N	f	1	\N	\N	\N	\N	\N	\N	331	331	9	0
f2e87e8c-9e36-4db8-9d39-5048b7c41d1a	in flight	1798369908.313846	/coder#agent	{"messages": [{"role": "user", "content": "stored in flight"}]}	\N	running	\N	f	1	\N	{"tenant": "", "context": {}, "subject": null}	\N	\N	\N	\N	0	0	0	0
\.


--
-- Data for Name: threads; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.threads (id, created_at, updated_at, metadata, status, last_error, pause, owner, epoch, run_id, sandbox_name, workspace_id, workspace_loss, deleting, incarnation, subject, stamp, routes, input_tokens, cached_tokens, output_tokens, reasoning_tokens) FROM stdin;
Done/é	1798369905.992485	1798369906.82693	{"route": "/coder#agent"}	idle	\N	\N	c425c085-9782-41f6-8c92-bd423bbcc107	1	\N	\N	\N	\N	f	62168078727748f7952e9a20d89cd859	\N	\N	["/coder#agent"]	331	331	2	0
73e2953b-2254-4806-a17c-cd39eab864ce	1798369906.954082	1798369906.954082	{"title": "\\u00dcnused"}	idle	\N	\N	\N	0	\N	\N	\N	\N	f	1564b8d69bd8432d94a60ad51975b3a5	\N	\N	[]	0	0	0	0
granted	1798369907.008449	1798369907.543167	{"route": "/coder#agent"}	idle	\N	\N	c425c085-9782-41f6-8c92-bd423bbcc107	2	\N	granted-44427a8ef256a30a4cc4	fdfe228e29d7f95b	\N	f	9580c64be76849ce953e2119ceb35bad	\N	\N	["/coder#agent"]	680	680	9	0
parked	1798369907.570448	1798369907.793764	{"route": "/coder#agent"}	interrupted	\N	{"route": "/coder#agent", "tenant": "", "params": {}, "decisions": {}, "prompts": [{"id": "perm-8f19cd8452f076945af919850c0b768d99b91c0686e8a944a9ebb48850e301d0", "key": "8f19cd8452f076945af919850c0b768d99b91c0686e8a944a9ebb48850e301d0", "value": {"interruptId": "perm-8f19cd8452f076945af919850c0b768d99b91c0686e8a944a9ebb48850e301d0", "type": "permission-request", "kind": "command", "detail": {"command": "echo parked", "suggestedPattern": "echo parked"}}, "permission": true, "grant": ["bash", "echo parked"]}]}	c425c085-9782-41f6-8c92-bd423bbcc107	1	\N	\N	\N	\N	f	2ddb89d49d5f427c9ea6a19c1b8db5a9	\N	\N	["/coder#agent"]	331	331	9	0
in flight	1798369908.309269	1798369908.3208	{"route": "/coder#agent"}	busy	\N	\N	c425c085-9782-41f6-8c92-bd423bbcc107	1	f2e87e8c-9e36-4db8-9d39-5048b7c41d1a	\N	\N	\N	f	0119c017967145ad91596668da67eed2	\N	\N	["/coder#agent"]	0	0	0	0
\.


--
-- Data for Name: writes; Type: TABLE DATA; Schema: stored; Owner: -
--

COPY stored.writes (thread_id, namespace, checkpoint_id, task_id, slot, task_path, channel, value) FROM stdin;
parked		1f201e64-eb76-6c17-8001-0d0cc86e7bda	fc931b3f-b581-d87e-b187-caca40cc4b99	-3	~__pregel_push, 0000000000, 0000000000	__interrupt__	\\x6d73677061636b3a91c8012a0293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584ab696e746572727570744964d9457065726d2d38663139636438343532663037363934356166393139383530633062373638643939623931633036383665386139343461396562623438383530653330316430a474797065b27065726d697373696f6e2d72657175657374a46b696e64a7636f6d6d616e64a664657461696c82a7636f6d6d616e64ab6563686f207061726b6564b07375676765737465645061747465726eab6563686f207061726b6564a26964d94038663139636438343532663037363934356166393139383530633062373638643939623931633036383665386139343461396562623438383530653330316430af726573706f6e73655f736368656d61c0
\.


--
-- Name: checkpoints_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.checkpoints_position_seq', 6, true);


--
-- Name: memories_position_seq; Type: SEQUENCE SET; Schema: stored; Owner: -
--

SELECT pg_catalog.setval('stored.memories_position_seq', 1, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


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
-- Name: threads threads_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);


--
-- Name: writes writes_pkey; Type: CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.writes
    ADD CONSTRAINT writes_pkey PRIMARY KEY (thread_id, namespace, checkpoint_id, task_id, slot);


--
-- Name: checkpoints_by_thread; Type: INDEX; Schema: stored; Owner: -
--

CREATE UNIQUE INDEX checkpoints_by_thread ON stored.checkpoints USING btree (thread_id, namespace, id);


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
-- Name: threads_by_age; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_age ON stored.threads USING btree (created_at, incarnation);


--
-- Name: threads_by_deleting; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_deleting ON stored.threads USING btree (deleting);


--
-- Name: threads_by_status; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_status ON stored.threads USING btree (status);


--
-- Name: threads_by_subject; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_subject ON stored.threads USING btree (subject, created_at, incarnation);


--
-- Name: threads_by_use; Type: INDEX; Schema: stored; Owner: -
--

CREATE INDEX threads_by_use ON stored.threads USING btree (updated_at);


--
-- Name: commands commands_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.commands
    ADD CONSTRAINT commands_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id);


--
-- Name: runs runs_thread_id_fkey; Type: FK CONSTRAINT; Schema: stored; Owner: -
--

ALTER TABLE ONLY stored.runs
    ADD CONSTRAINT runs_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES stored.threads(id);


--
-- PostgreSQL database dump complete
--

\unrestrict iE8shfuerjo8fDG5sL8W36ONnxofyHQQSqo2hXVjvcXMeHIQzsG5GyYvfc113bs

