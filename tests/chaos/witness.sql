-- Triggers that note who did what to the app's tables, in the same transaction, for the checker to read.
CREATE SCHEMA witness;

CREATE TABLE witness.changes (
    number bigserial PRIMARY KEY,
    at float8 NOT NULL DEFAULT extract(epoch FROM clock_timestamp()),
    transaction bigint NOT NULL DEFAULT txid_current(),
    -- A local replica is known by the name in its DATABASE_URL, and a Pod by its address.
    process text DEFAULT coalesce(
        substring(current_setting('application_name') FROM 'replica-[0-9.]+'), host(inet_client_addr())
    ),
    change text NOT NULL,
    detail jsonb NOT NULL
);

CREATE FUNCTION witness.replica() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.changes (change, detail) VALUES (
        CASE TG_OP WHEN 'INSERT' THEN 'join' ELSE 'removal' END,
        jsonb_build_object('replica', coalesce(NEW.id, OLD.id), 'heartbeat_at', OLD.heartbeat_at)
    );
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR DELETE ON chaos.replicas FOR EACH ROW EXECUTE FUNCTION witness.replica();

CREATE FUNCTION witness.owner() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.changes (change, detail) VALUES ('owner', jsonb_build_object(
        'thread', NEW.id, 'old_run', OLD.run_id, 'run', NEW.run_id, 'old_owner', OLD.owner, 'owner', NEW.owner
    ));
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER UPDATE ON chaos.threads FOR EACH ROW
    WHEN ((OLD.owner, OLD.epoch) IS DISTINCT FROM (NEW.owner, NEW.epoch)) EXECUTE FUNCTION witness.owner();

CREATE FUNCTION witness.freeing() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.changes (change, detail) VALUES ('freeing', jsonb_build_object(
        'thread', OLD.id, 'run', OLD.run_id, 'owner', OLD.owner
    ));
    RETURN NULL;
END $$;
CREATE TRIGGER witness_freeing AFTER UPDATE ON chaos.threads FOR EACH ROW
    WHEN (OLD.run_id IS NOT NULL AND NEW.run_id IS NULL) EXECUTE FUNCTION witness.freeing();

CREATE FUNCTION witness.ending() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.changes (change, detail) VALUES ('ending', jsonb_build_object('run', NEW.id));
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER UPDATE OF status ON chaos.runs FOR EACH ROW
    WHEN (NEW.ended_at IS NOT NULL) EXECUTE FUNCTION witness.ending();

-- It takes no lock, since one would do a part of the fence's work.
CREATE FUNCTION witness.write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO witness.changes (change, detail)
    SELECT 'write', jsonb_build_object(
        'table', TG_TABLE_NAME, 'thread', id, 'owner', owner, 'run', run_id, 'for_run', to_jsonb(NEW) ->> 'run_id'
    ) FROM chaos.threads WHERE id = NEW.thread_id;
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE ON chaos.checkpoints FOR EACH ROW EXECUTE FUNCTION witness.write();
CREATE TRIGGER witness AFTER INSERT ON chaos.writes FOR EACH ROW EXECUTE FUNCTION witness.write();
CREATE TRIGGER witness AFTER INSERT ON chaos.commands FOR EACH ROW EXECUTE FUNCTION witness.write();

-- The replicas that were there first. The setting gives each one's process by its URL.
INSERT INTO witness.changes (process, change, detail)
SELECT current_setting('witness.processes')::jsonb ->> url, 'join', jsonb_build_object('replica', id) FROM chaos.replicas;
