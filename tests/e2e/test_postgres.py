"""What is particular to the PostgreSQL store."""
import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from support.owners import CLIENT, Owner, act
from support.programs import ROOT, run
from support.servers import PgBouncer, Postgres, sql

FORMAT_1 = (ROOT / "tests/formats/1/postgres.sql").read_text()


def refusal(url):
    return run(CLIENT, url, "brief", status=2).stderr


def tables(url):
    return sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")


def set_default(url, setting):
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")


def test_ten_processes_create_one_schema_and_grant_each_key_once(postgres_url):
    set_default(postgres_url, "default_transaction_isolation = serializable")
    lines = [f"done key=k{number}" for number in range(20)]
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: act(postgres_url, *lines, "purge"), range(10)))
    for outcomes in list(zip(*answers))[:-1]:
        assert outcomes.count("written") == 1
        assert set(outcomes) <= {"written", "in_progress", "replayed 201 "}
    assert sql(postgres_url, "SELECT * FROM idem_store_format") == [(1,)]


def test_contract_behind_pgbouncer(postgres_url, servers, build):
    run(build / "store_contract", servers(PgBouncer, postgres_url).url)


def test_a_statement_that_is_dropped_is_not_prepared_again(postgres_url):
    act(postgres_url)
    sql(postgres_url, """
        CREATE FUNCTION discard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            EXECUTE 'DEALLOCATE ALL'; RETURN NULL; END $$;
        CREATE TRIGGER like_a_pooler AFTER INSERT ON idem_store_rows EXECUTE FUNCTION discard()""")
    answers = act(postgres_url, "done key=a", "done key=b", "done key=c")
    assert [answer.split()[0] for answer in answers] == ["failed", "written", "written"]


@pytest.mark.parametrize("default, used", [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synchronous_whatever_the_default(postgres_url, default, used):
    act(postgres_url)
    set_default(postgres_url, f"synchronous_commit = {default}")
    sql(postgres_url, """
        CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON idem_store_rows
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""")
    assert act(postgres_url, "done") == ["written"]
    assert sql(postgres_url, "SELECT * FROM seen") == [(used,)] * 2


def test_a_server_that_does_not_sync_is_refused(servers, idem):
    server = servers(Postgres, fsync="off")
    assert "set fsync = on" in refusal(server.url)
    assert "set fsync = on" in idem("lock", "job", "--store", server.url + "?durability=strict",
                                    "--", "true", status=125).stderr
    assert "strict or relaxed" in refusal(server.url + "?durability=lax")
    assert tables(server.url) == []
    for key, query in enumerate(["durability=relaxed", "sslmode=disable&durability=relaxed",
                                 "durability=relaxed&sslmode=disable"]):
        assert act(f"{server.url}?{query}", f"done key={key}") == ["written"]


def test_a_url_with_two_hosts_follows_a_failover(servers, spawn, wait_until):
    primary = servers(Postgres)
    standby = servers(Postgres, standby_of=primary)
    sql(primary.url, "ALTER SYSTEM SET synchronous_standby_names = '*'")
    sql(primary.url, "SELECT pg_reload_conf()")
    wait_until(lambda: sql(primary.url, "SELECT sync_state FROM pg_stat_replication")
               == [("sync",)])
    owner = Owner(spawn, f"postgres://postgres@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/")
    assert owner("done key=before body=receipt") == "written"
    wait_until(lambda: tables(standby.url))
    assert "name the primary" in act(standby.url, "done key=before")[0]
    primary.kill()
    assert owner("done key=between").startswith("failed")
    standby.run("pg_ctl", "promote", "-D", "data", "--no-wait")
    wait_until(lambda: sql(standby.url, "SELECT pg_is_in_recovery()") == [(False,)])
    assert owner("done key=before") == "replayed 201 receipt"
    assert owner("done key=between") == "written"


def test_purging_passes_over_a_locked_row(postgres_url, wait_until):
    act(postgres_url, *(f"done key=k{number} ttl=1" for number in range(600)), "done key=kept")
    wait_until(lambda: sql(postgres_url, "SELECT count(*) FROM idem_store_rows "
                                         "WHERE expires_at > idem_store_now()") == [(1,)])
    with contextlib.closing(psycopg2.connect(postgres_url)) as other:
        other.cursor().execute("SELECT FROM idem_store_rows ORDER BY expires_at LIMIT 1 FOR UPDATE")
        assert act(postgres_url, "purge")[0].split()[0] == "2"


def test_tables_that_vanish_are_not_made_anew_under_a_running_process(postgres_url, spawn):
    owner = Owner(spawn, postgres_url)
    assert owner("done") == "written"
    sql(postgres_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert owner("done").startswith("failed")
    assert "holds no store" in owner("done")


def test_a_newer_or_damaged_store_is_refused_untouched(postgres_url):
    act(postgres_url, "done")
    for change, message in [("UPDATE idem_store_format SET version = 2", "format 2"),
                            ("DELETE FROM idem_store_format", "damaged"),
                            ("DROP TABLE idem_store_format", "not idem's")]:
        sql(postgres_url, change)
        before = tables(postgres_url), sql(postgres_url, "SELECT stamp FROM idem_store_rows")
        assert message in refusal(postgres_url)
        assert before == (tables(postgres_url),
                          sql(postgres_url, "SELECT stamp FROM idem_store_rows"))


def test_looking_at_keys_creates_nothing(postgres_url, idem):
    assert "holds no store" in idem("keys", "list", "--store", postgres_url, status=2).stderr
    assert tables(postgres_url) == []


def test_a_role_needs_only_rights_on_the_tables_once_they_exist(postgres_url):
    role = "clerk_" + postgres_url.rpartition("/")[2]
    sql(postgres_url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = postgres_url.replace("//postgres@", f"//{role}@")
    assert "right to CREATE" in refusal(url)
    act(postgres_url)
    sql(postgres_url, f"GRANT SELECT ON idem_store_format TO {role};"
                      f"GRANT SELECT, INSERT, UPDATE, DELETE ON idem_store_rows TO {role}")
    assert act(url, "done", "release key=other", "purge")[:2] == ["written", "written"]


@pytest.mark.parametrize("credentials, query", [
    ("nobody:hunter2", ""), ("nobody:a@hunter2", ""), ("nobody:hunter2/hunter2", ""),
    ("nobody:hunter2%zz", ""), ("nobody:hunter2", "?typo=1"), ("nobody", "?password=hunter2"),
    ("nobody", "?password=a&hunter2"), ("nobody:hunter2", "?sslmode=never")])
def test_errors_hold_no_password(shared_postgres, credentials, query):
    address = f"127.0.0.1:{shared_postgres.port}"
    message = refusal(f"postgres://{credentials}@{address}/postgres{query}")
    assert address in message and "hunter2" not in message and message.count("\n") == 1


def function_text(url):
    return sql(url, "SELECT prosrc FROM pg_proc WHERE proname = 'idem_store_apply'")


def test_only_its_owner_brings_the_function_up_to_date(postgres_url, build, idem):
    sql(postgres_url, FORMAT_1)
    first = function_text(postgres_url)
    role = "clerk_" + postgres_url.rpartition("/")[2]
    sql(postgres_url, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC;"
                      f"GRANT ALL ON idem_store_format, idem_store_rows TO {role}")
    url = postgres_url.replace("//postgres@", f"//{role}@")
    idem("keys", "list", "--store", postgres_url)
    run(build / "store_contract", url, env={"STORE_CANNOT_PUT_OFF": "1"})
    sql(postgres_url, f"ALTER FUNCTION idem_store_apply OWNER TO {role}")
    assert act(url, "done key=paid") == ["replayed 201 receipt"]
    assert function_text(postgres_url) == first

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: act(postgres_url, "done key=paid"), range(4))) == [
            ["replayed 201 receipt"]] * 4
    assert "revision 3" in function_text(postgres_url)[0][0]


def test_a_database_that_forbids_changes_keeps_its_function(postgres_url):
    sql(postgres_url, FORMAT_1)
    sql(postgres_url, """
        CREATE FUNCTION public.refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'only migrations may change the schema'; END $$;
        CREATE EVENT TRIGGER frozen ON ddl_command_start EXECUTE FUNCTION public.refuse()""")
    assert act(postgres_url, "done key=paid") == ["replayed 201 receipt"]


def test_leases_are_renewed_while_idem_compensate_looks_for_keys(postgres_url, build, spawn,
                                                                 wait_until):
    def renewed_at():
        return sql(postgres_url, "SELECT written_at FROM idem_store_rows")
    act(postgres_url)
    # Every statement reads this clock, and only the scan now waits in it.
    sql(postgres_url, """
        CREATE OR REPLACE FUNCTION idem_store_now() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
            IF current_query() LIKE '%AND unsettled%' THEN PERFORM pg_advisory_xact_lock(7); END IF;
            RETURN floor(date_part('epoch', clock_timestamp()) * 1000); END $$""")
    with contextlib.closing(psycopg2.connect(postgres_url)) as barrier:
        barrier.cursor().execute("SELECT pg_advisory_lock(7)")
        process = spawn(build / "once_scanner", postgres_url)
        wait_until(lambda: sql(postgres_url, "SELECT 1 FROM pg_stat_activity WHERE wait_event = "
                                             "'advisory' AND datname = current_database()"))
        for _ in range(2):
            before = renewed_at()
            wait_until(lambda: renewed_at() != before, "a renewal")
    assert process.finish() == 0


def test_plans_made_for_an_empty_table_read_only_the_rows_asked_for(postgres_url, wait_until):
    def counts():
        return sql(postgres_url, "SELECT n_tup_del, seq_tup_read + idx_tup_fetch "
                                 "FROM pg_stat_user_tables WHERE relname = 'idem_store_rows'")[0]
    act(postgres_url)
    sql(postgres_url, "VACUUM ANALYZE idem_store_rows")
    moves = ["done key=k{}", "done key=k{} caller=bob", "release key=other{}"]
    act(postgres_url, *(move.format(number) for number in range(50) for move in moves))
    wait_until(lambda: counts()[0] == 50)
    assert counts()[1] < 50 * 15


def test_format_1_still_opens(postgres_url, idem):
    sql(postgres_url, FORMAT_1)
    assert act(postgres_url, "done key=paid", "done key=paid caller=bob", "done key=lost",
               "done key=new") == ["replayed 201 receipt", "replayed 201 other", "unknown",
                                   "written"]
    assert idem("lock", "job", "--store", postgres_url, "--", "printenv",
                "IDEM_FENCE").stdout == "3\n"
