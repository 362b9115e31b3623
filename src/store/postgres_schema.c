#include "store/postgres_schema.h"

#include "store/remote.h"

#define FORMAT "1"
/* Of the function. Every revision has the same arguments, locks and answers, and so serves any
 * idem that reads this format. */
#define REVISION "3"

// clang-format off
#define IS_EXPECTED                                                                                \
    "slot = ANY (ARRAY[slots[i]]) AND caller = callers[i] AND stamp = expecteds[i] "               \
    "AND expires_at > at"

#define APPLY                                                                                      \
    "CREATE OR REPLACE FUNCTION idem_store_apply(\n"                                               \
    "  locks bigint[], verbs integer[], slots bytea[], callers bytea[], stamps bigint[],\n"        \
    "  unsettleds boolean[], keeps bigint[], heads bytea[], bodies bytea[],\n"                     \
    "  expecteds bigint[], knowns text[], is_full boolean)\n"                                      \
    "RETURNS TABLE (place bigint, at bigint, found_row idem_store_rows) LANGUAGE plpgsql\n"        \
    "-- One plan must serve a table that was empty when it was made.\n"                            \
    "SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off\n"            \
    "SET enable_bitmapscan = off SET work_mem = '64MB'\n"                                          \
    "AS $$ -- revision " REVISION "\n"                                                             \
    "-- Beside 0 to 3, a verb is 4 for an insert that may join known rows. It gains 8 when over.\n"\
    "DECLARE lock bigint; unused text;\n"                                                          \
    "BEGIN\n"                                                                                      \
    "  IF current_setting('transaction_read_only') = 'on' THEN\n"                                  \
    "    RAISE 'the server is read-only, so its rows may be stale; name the primary';\n"           \
    "  END IF;\n"                                                                                  \
    "  IF current_setting('synchronous_commit') <> 'remote_apply' THEN\n"                          \
    "    unused := set_config('synchronous_commit', 'on', true);\n"                                \
    "  END IF;\n"                                                                                  \
    "  -- A client that falls silent must not keep the locks.\n"                                   \
    "  unused := set_config('lock_timeout', '4s', true)\n"                                         \
    "    || set_config('tcp_user_timeout', '5s', true)\n"                                          \
    "    || set_config('idle_in_transaction_session_timeout', '5s', true);\n"                      \
    "  FOREACH lock IN ARRAY locks LOOP unused := pg_advisory_xact_lock(lock); END LOOP;\n"        \
    "  place := 0; at := idem_store_now(); RETURN NEXT;\n"                                         \
    "\n"                                                                                           \
    "  -- With a plain = on the slot, the planner could merge with a scan of the whole index.\n"   \
    "  IF 2 = ANY (verbs) THEN\n"                                                                  \
    "    FOR place IN UPDATE idem_store_rows SET stamp = stamps[i], written_at = at,\n"            \
    "        expires_at = at + keeps[i], unsettled = unsettleds[i], head = heads[i],\n"            \
    "        body = bodies[i]\n"                                                                   \
    "      FROM unnest(array_positions(verbs, 2)) i WHERE " IS_EXPECTED " RETURNING i\n"           \
    "    LOOP verbs[place] := verbs[place] | 8; END LOOP;\n"                                       \
    "  END IF;\n"                                                                                  \
    "  IF 3 = ANY (verbs) THEN\n"                                                                  \
    "    FOR place IN DELETE FROM idem_store_rows\n"                                               \
    "      USING unnest(array_positions(verbs, 3)) i WHERE " IS_EXPECTED " RETURNING i\n"          \
    "    LOOP verbs[place] := verbs[place] | 8; END LOOP;\n"                                       \
    "  END IF;\n"                                                                                  \
    "  IF '{}' <> ANY (knowns) THEN\n"                                                             \
    "    FOR place IN SELECT i FROM unnest(array_positions(verbs, 1)) i\n"                         \
    "      WHERE (SELECT bool_and(stamp = ANY (knowns[i]::bigint[])) FROM idem_store_rows\n"       \
    "             WHERE slot = slots[i] AND expires_at > at)\n"                                    \
    "    LOOP verbs[place] := 4; END LOOP;\n"                                                      \
    "  END IF;\n"                                                                                  \
    "\n"                                                                                           \
    "  -- All that is left gets its slot's rows, but for an insert that finds none.\n"             \
    "  IF 4 > ANY (verbs) THEN\n"                                                                  \
    "    FOR place, found_row.stamp, found_row.written_at, found_row.expires_at,\n"                \
    "      found_row.unsettled, found_row.slot, found_row.caller, found_row.head, found_row.body\n"\
    "    IN SELECT i, seen.* FROM generate_subscripts(verbs, 1) i LEFT JOIN LATERAL (\n"           \
    "        SELECT stamp, written_at, expires_at, unsettled, slot, caller, head,\n"               \
    "          CASE WHEN caller = callers[i] THEN body ELSE '' END\n"                              \
    "        FROM idem_store_rows WHERE slot = slots[i] AND expires_at > at OFFSET 0\n"            \
    "      ) seen ON true WHERE verbs[i] < 4 AND (verbs[i] <> 1 OR seen.stamp IS NOT NULL)\n"      \
    "    LOOP\n"                                                                                   \
    "      IF octet_length(found_row.body) > " REMOTE_LARGE_TEXT " THEN\n"                         \
    "        IF verbs[place] % 8 < 2 AND expecteds[place] = -1 THEN\n"                             \
    "          found_row.stamp := NULL; found_row.body := int4send(octet_length(found_row.body));\n"\
    "        END IF;\n"                                                                            \
    "      END IF;\n"                                                                              \
    "      verbs[place] := verbs[place] | 8; RETURN NEXT;\n"                                       \
    "    END LOOP;\n"                                                                              \
    "  END IF;\n"                                                                                  \
    "  IF verbs && '{1,4}' AND NOT is_full THEN\n"                                                 \
    "    INSERT INTO idem_store_rows SELECT stamps[i], at, at + keeps[i], unsettleds[i],\n"        \
    "        slots[i], callers[i], heads[i], bodies[i]\n"                                          \
    "      FROM generate_subscripts(verbs, 1) i WHERE verbs[i] IN (1, 4)\n"                        \
    "    ON CONFLICT (slot, caller) DO UPDATE SET stamp = excluded.stamp,\n"                       \
    "      written_at = excluded.written_at, expires_at = excluded.expires_at,\n"                  \
    "      unsettled = excluded.unsettled, head = excluded.head, body = excluded.body;\n"          \
    "  END IF;\n"                                                                                  \
    "END $$;\n"

#define ONE_AT_A_TIME                                                                              \
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1768187245, 1);\n"

static const char creation[] =
    ONE_AT_A_TIME
    "DO $create$ BEGIN\n"
    "IF EXISTS (SELECT FROM pg_class\n"
    "           WHERE relname = 'idem_store_format' AND pg_table_is_visible(oid)) THEN\n"
    "  RETURN;\n"
    "END IF;\n"
    "CREATE TABLE idem_store_format (version integer PRIMARY KEY);\n"
    "INSERT INTO idem_store_format VALUES (1);\n"
    "\n"
    "CREATE TABLE idem_store_rows (\n"
    "  stamp bigint NOT NULL, written_at bigint NOT NULL, expires_at bigint NOT NULL,\n"
    "  unsettled boolean NOT NULL, slot bytea NOT NULL, caller bytea NOT NULL,\n"
    "  head bytea NOT NULL, body bytea NOT NULL, PRIMARY KEY (slot, caller));\n"
    "ALTER TABLE idem_store_rows ALTER body SET STORAGE EXTERNAL;\n"
    "CREATE INDEX idem_store_expiring ON idem_store_rows (expires_at)\n"
    "  WHERE expires_at < " POSTGRES_FOREVER ";\n"
    "CREATE INDEX idem_store_unsettled ON idem_store_rows (written_at) WHERE unsettled;\n"
    "\n"
    "CREATE FUNCTION idem_store_now() RETURNS bigint LANGUAGE sql\n"
    "  AS $$ SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint $$;\n"
    APPLY
    "END $create$;\n"
    "COMMIT\n";

/* Whatever forbids replacing the function, such as rights or an event trigger, the one that is
 * there still serves. */
static const char upgrade[] =
    ONE_AT_A_TIME
    "DO $upgrade$ BEGIN\n"
    APPLY
    "EXCEPTION WHEN OTHERS THEN NULL;\n"
    "END $upgrade$;\n"
    "COMMIT\n";
// clang-format on

static bool find_tables(struct postgres_link *link, bool may_create, struct error *error)
{
    int64_t present[2];
    if (!postgres_link_ask(
            link,
            "SELECT count(*) FILTER (WHERE relname = 'idem_store_format'), count(*) FROM pg_class "
            "WHERE relname IN ('idem_store_format', 'idem_store_rows') "
            "AND pg_table_is_visible(oid)",
            present, 2, error))
        return false;
    if (present[1] == 2)
        return true;
    if (present[1] == 1)
        return error_set(error,
                         "there is no table %s beside %s, so the store is damaged or not idem's; "
                         "restore it, or use another database",
                         present[0] ? "idem_store_rows" : "idem_store_format",
                         present[0] ? "idem_store_format" : "idem_store_rows");
    if (!may_create)
        return error_set(error, "this database holds no store; check its name and search_path");
    return postgres_link_ask(link, creation, NULL, 0, error) ||
           error_prefix(error, "cannot create idem's tables (the first run needs the right to "
                               "CREATE in its schema)");
}

bool postgres_schema_check(struct postgres_link *link, bool may_change, struct error *error)
{
    enum { IS_OURS, VERSION, IS_OUTDATED, FACTS };
    int64_t facts[FACTS];
    if (!find_tables(link, may_change, error))
        return false;
    if (!postgres_link_ask(
            link,
            "SELECT (max(version) = " FORMAT ")::int, max(version), (SELECT count(*) FROM pg_proc "
            "WHERE proname = 'idem_store_apply' AND pg_function_is_visible(oid) "
            "AND pronamespace = quote_ident(current_schema())::regnamespace "
            "AND pg_has_role(proowner, 'USAGE') "
            "AND coalesce(substring(prosrc, '^ -- revision ([0-9]+)')::int, 1) < " REVISION ") "
            "FROM idem_store_format",
            facts, FACTS, error))
        return error_prefix(error, "cannot read the store's format");
    if (facts[VERSION] <= 0)
        return error_set(error, "idem_store_format names no format, so the store is damaged");
    if (!facts[IS_OURS])
        return error_set(
            error,
            "the store has format %lld, from a newer idem; this one reads format " FORMAT
            ", so upgrade it",
            (long long)facts[VERSION]);
    return !may_change || !facts[IS_OUTDATED] || postgres_link_ask(link, upgrade, NULL, 0, error) ||
           error_prefix(error, "cannot update the function idem_store_apply");
}
