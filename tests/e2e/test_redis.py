"""What is particular to the Redis store."""
import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.owners import CLIENT, Owner, act
from support.programs import ROOT, run, wait_until
from support.servers import Redis
from support.upstream import Gate

# As in docs/redis.md.
RIGHTS = ("+info +config|get +eval +evalsha +time +get +set +del +append +persist +pexpire "
          "+hget +hset +hdel +hkeys +sadd +srem +sscan +scan +dbsize +select +wait +asking "
          "+cluster|slots +strlen +hstrlen +getrange").split()


def refusal(url):
    return run(CLIENT, url, "brief", status=2).stderr


def rows(server):
    return server.call("KEYS", "idem:row:*")


def offset(server):
    return re.search(rb"master_repl_offset:(\d+)", server.call("INFO", "replication"))[1]


@pytest.mark.parametrize("settings, remedy, relaxed_will_do", [
    ({"maxmemory_policy": "allkeys-lru"}, "set maxmemory-policy noeviction", False),
    ({"maxmemory_policy": "volatile-ttl", "rename_command": "CONFIG "}, "noeviction", False),
    ({"appendonly": "no"}, "set appendonly yes", True),
    ({"appendfsync": "everysec"}, "set appendfsync always", True),
    ({"no_appendfsync_on_rewrite": "yes"}, "set no-appendfsync-on-rewrite no", True),
    ({"rename_command": "CONFIG "}, "durability=relaxed", True),
    ({"rename_command": "INFO "}, "allow +info", False)])
def test_a_server_that_can_forget_is_refused(servers, idem, settings, remedy, relaxed_will_do):
    server = servers(Redis, **settings)
    assert remedy in refusal(server.url)
    assert remedy in idem("lock", "job", "--store", server.url, "--wait", "1h", "--", "true",
                          status=125).stderr
    assert server.call("DBSIZE") == 0
    if relaxed_will_do:
        assert act(server.url + "?durability=relaxed", "done") == ["written"]
    else:
        assert remedy in refusal(server.url + "?durability=relaxed")


def test_a_server_that_comes_back_unsafe_is_refused(redis_server, spawn):
    owner = Owner(spawn, redis_server.url)
    redis_server.settings["appendfsync"] = "no"
    redis_server.restart()
    assert "set appendfsync always" in owner("done")


def test_a_database_that_is_emptied_under_a_running_process_grants_nothing(redis_server, spawn):
    owner = Owner(spawn, redis_server.url)
    relaxed = Owner(spawn, redis_server.url + "?durability=relaxed")
    assert owner("done") == "written"
    redis_server.call("FLUSHALL")
    assert "was emptied" in owner("done")
    assert redis_server.call("DBSIZE") == 0
    assert relaxed("done") == "written"


def test_a_lock_without_rights_is_not_waited_for(redis_server, idem):
    redis_server.call("ACL", "SETUSER", "idem", "on", ">secret", "~idem:*", *RIGHTS)
    assert "NOPERM" in idem("lock", "job", "--store",
                            redis_server.url.replace("//", "//idem:secret@"), "--wait", "1h", "--",
                            "true", status=125).stderr


def test_a_mistyped_key_does_not_start_a_walk_over_a_large_store(redis_server, idem):
    def keys(*words, **options):
        return idem("keys", *words, "--store", redis_server.url, **options)
    act(redis_server.url, "done key=paid", "done key=rare space=other")
    redis_server.call("EVAL", "for i = 1, 201 do local words = {} for k = 1, 2000 do "
                      "words[k] = i .. ':' .. k end redis.call('MSET', unpack(words)) end", 0)
    assert "--search" in keys("show", "piad", status=2).stderr
    assert "--search" in keys("forget", "rare", status=2).stderr
    keys("show", "paid")
    keys("show", "rare", "--namespace", "other")
    assert b"cmdstat_scan" not in redis_server.call("INFO", "commandstats")
    assert "other" in keys("show", "rare", "--search").stdout


def test_flushed_scripts_are_sent_again(redis_server, spawn):
    owner = Owner(spawn, redis_server.url)
    assert owner("done body=receipt") == "written"
    redis_server.call("SCRIPT", "FLUSH")
    assert owner("done") == "replayed 201 receipt"


def test_passwords_and_databases(servers):
    server = servers(Redis, requirepass="hunter2@/x")
    address = f"127.0.0.1:{server.port}"
    assert "wants a password" in refusal(server.url)
    wrong = refusal(f"redis://:hunter3@{address}")
    assert "refused the URL's user or password" in wrong and "hunter" not in wrong
    assert act(f"redis://:hunter2%40%2Fx@{address}/3", "done") == ["written"]
    assert act(f"redis://hunter2@/x@{address}/3", "done") == ["replayed 201 "]
    assert act(f"redis://default:hunter2@/x@{address}", "done") == ["written"]
    assert "database number" in refusal(f"redis://:hunter2@/x@{address}/99")


def test_contract_with_the_documented_rights(redis_server, build):
    redis_server.call("ACL", "SETUSER", "idem", "on", ">secret", "~idem:*", *RIGHTS)
    run(build / "store_contract", redis_server.url.replace("//", "//idem:secret@"))


def test_contract_without_the_rights_for_large_results(redis_server, build):
    redis_server.call("ACL", "SETUSER", "idem", "on", ">secret", "~idem:*", *RIGHTS[:-3])
    run(build / "store_contract", redis_server.url.replace("//", "//idem:secret@"),
        env={"STORE_CANNOT_PUT_OFF": "1"})


def test_large_results_are_replayed_without_lua(redis_server, spawn):
    def is_replayed_without_a_claim():
        redis_server.call("CONFIG", "RESETSTAT")
        assert owner("done") == "replayed 201 " + "x" * 80
        return b"cmdstat_set:" not in redis_server.call("INFO", "commandstats")
    owner = Owner(spawn, redis_server.url)
    assert owner("done size=100000") == "written"
    wait_until(is_replayed_without_a_claim)

    [key] = rows(redis_server)
    redis_server.call("SETRANGE", key, 0, b"\2")
    assert "damaged" in owner("done")


def test_a_missing_right_loses_no_row(redis_server):
    redis_server.call("ACL", "SETUSER", "idem", "on", ">secret", "~idem:*", *RIGHTS, "-hset")
    answers = act(redis_server.url.replace("//", "//idem:secret@"), "done", "done caller=bob",
                  "done")
    assert [answer.split()[0] for answer in answers] == ["written", "failed", "replayed"]


@pytest.fixture
def tls(tmp_path):
    """Settings for a server whose certificate is also its authority and its client's."""
    for name in "server", "stranger":
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
            "-out", f"{name}.crt", "-keyout", f"{name}.key")
    return {"tls_port": True, "tls_key_file": tmp_path / "server.key",
            "tls_cert_file": tmp_path / "server.crt", "tls_ca_cert_file": tmp_path / "server.crt"}


def test_tls(servers, build, tls):
    server = servers(Redis, **tls)
    url = f"rediss://127.0.0.1:{server.settings['tls_port']}"
    ours = "cert=server.crt&key=server.key"
    run(build / "store_contract", f"{url}?cacert=server.crt&{ours}")
    assert act(f"{url}?{ours}", "done", env={"SSL_CERT_FILE": "server.crt"}) == ["written"]
    assert "not trusted" in refusal(f"{url}?{ours}")
    assert "not trusted" in refusal(f"{url}?cacert=stranger.crt&{ours}")
    assert "not for localhost" in refusal(
        f"{url.replace('127.0.0.1', 'localhost')}?cacert=server.crt&{ours}")
    assert "absent.crt: No such file" in refusal(f"{url}?cacert=absent.crt")
    assert url in refusal(f"{url}?cacert=server.crt")


@pytest.mark.parametrize("size", [0, 100_000])
def test_replicas_are_counted(servers, spawn, size):
    primary = servers(Redis, repl_ping_replica_period=1)
    replica = servers(Redis, replicaof=f"127.0.0.1 {primary.port}")
    primary.call("SET", "probe", 1)
    wait_until(lambda: replica.call("INFO", "replication").count(b"master_link_status:up"))
    assert "is a replica" in refusal(replica.url)
    owner = Owner(spawn, primary.url + "?replicas=1")
    assert owner(f"done key=a size={size}") == "written"
    assert owner("done key=a").startswith("replayed")
    assert [replica.call("GET", key) for key in rows(replica)] == [
        primary.call("GET", key) for key in rows(primary)]

    # A row that another connection wrote is not reported until the replica has it either.
    replica.pause()
    assert act(primary.url, f"done key=b size={size}") == ["written"]
    assert "only 0 of 1 replicas" in owner("done key=b")
    replica.resume()
    assert owner("done key=b") == "replayed 201 " + "x" * min(size, 80)


def test_out_of_memory_refuses_new_keys_but_keeps_results(redis_server, gateway, upstream):
    proxy = gateway(store=redis_server.url)
    gate = upstream.script(Gate())
    pending = proxy.send("running")
    gate.wait()
    redis_server.call("CONFIG", "SET", "maxmemory", 1)
    assert act(redis_server.url, "done key=new")[0].startswith("full")
    gate.open()
    assert pending.response().status == 201
    assert proxy.post("running").replayed


def test_keys_expire_by_themselves_unless_unsettled(redis_server):
    act(redis_server.url, "done key=a ttl=1", "done key=b ttl=200", "done key=b caller=bob ttl=1",
        "unknown key=c ttl=1", "done key=c caller=bob ttl=1")
    wait_until(lambda: len(rows(redis_server)) == 1)
    assert redis_server.call("PTTL", rows(redis_server)[0]) == -1
    assert act(redis_server.url, "done key=c") == ["unknown"]


def test_unsettled_keys_are_found_without_a_walk_over_all(redis_server, idem):
    act(redis_server.url, "done key=a", "release key=b", "unknown key=lost",
        "done key=lost caller=bob")
    assert redis_server.call("SCARD", "idem:unsettled") == 1
    redis_server.call("SADD", "idem:unsettled", "idem:row:" + "0" * 64)
    act(redis_server.url, "purge")
    assert redis_server.call("SCARD", "idem:unsettled") == 1
    redis_server.call("ACL", "SETUSER", "default", "-scan")
    assert "lost" in idem("keys", "list", "--state", "unknown", "--store", redis_server.url).stdout


@pytest.mark.parametrize("damage", [("SET", "x"), ("SET", b"\2" + bytes(70)), ("RPUSH", "x"),
                                    ("HSET", "a", "b")])
def test_a_damaged_row_is_never_taken_for_an_absent_one(redis_server, damage):
    act(redis_server.url, "done")
    [key] = rows(redis_server)
    redis_server.call("DEL", key)
    redis_server.call(damage[0], key, *damage[1:])
    before = redis_server.call("DUMP", key)
    damaged, other = act(redis_server.url, "done", "done key=other")
    assert damaged.startswith("failed") and other == "written"
    assert redis_server.call("DUMP", key) == before


@pytest.mark.parametrize("mark, message", [("2", "format 2"), ("junk", "not idem's")])
def test_a_newer_or_foreign_store_is_refused_untouched(redis_server, mark, message):
    redis_server.call("SET", "idem:format", mark)
    assert message in refusal(redis_server.url)
    assert redis_server.call("GET", "idem:format") == mark.encode()


def test_format_1_still_opens(redis_server, idem):
    for command in json.loads((ROOT / "tests/formats/1/redis.json").read_text()):
        redis_server.call(*(word.encode("latin-1") for word in command))
    assert act(redis_server.url, "done key=paid", "done key=paid caller=bob", "done key=lost",
               "done key=new") == ["replayed 201 receipt", "replayed 201 other", "unknown",
                                   "written"]
    assert idem("lock", "job", "--store", redis_server.url, "--", "printenv",
                "IDEM_FENCE").stdout == "3\n"


def test_several_hosts_must_be_a_cluster(servers):
    assert "name one host" in refusal(f"{servers(Redis).url},127.0.0.1:{servers(Redis).port}")


class Cluster:
    """Three primaries. It moves slots one step at a time, as redis-cli does."""

    def __init__(self, servers, replicas=0, **settings):
        self.nodes = [servers(Redis, cluster_enabled="yes", cluster_port=True,
                              cluster_node_timeout=600000, **settings) for _ in range(3 + replicas)]
        self.url = self.nodes[0].url
        for epoch, (node, span) in enumerate(zip(self.nodes, [(0, 5000), (5001, 11000),
                                                              (11001, 16383)]), 1):
            node.name = node.call("CLUSTER", "MYID")
            node.call("CLUSTER", "ADDSLOTSRANGE", *span)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for one, other in itertools.combinations(self.nodes, 2):
            one.call("CLUSTER", "MEET", "127.0.0.1", other.port, other.settings["cluster_port"])
        wait_until(lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO")
                               for node in self.nodes), "the cluster to form")

    def move(self, key, between_steps=lambda: None):
        """Moves the slot of `key` from the first node to the second."""
        source, target = self.nodes[:2]
        slot = source.call("CLUSTER", "KEYSLOT", key)
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.name)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.name)
        between_steps()
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 10):
            source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 60000, "KEYS", *keys)
        between_steps()
        for node in target, source, self.nodes[2]:
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.name)
        between_steps()


def test_a_cluster_while_it_is_resharded(servers, build, spawn, idem):
    cluster = Cluster(servers)
    owner = Owner(spawn, cluster.url)
    keys = range(60)
    for key in keys:
        assert owner(f"done key=k{key} body={key}") == "written"
    assert all(rows(node) for node in cluster.nodes)

    def replay_all(client=owner):
        assert [client(f"done key=k{key}") for key in keys] == [
            f"replayed 201 {key}" for key in keys]

    first, second, *rest = rows(cluster.nodes[0])
    cluster.move(first, replay_all)
    errors = cluster.nodes[0].call("INFO", "errorstats")
    assert b"errorstat_ASK" in errors and b"errorstat_MOVED" in errors

    # A second caller joins a key whose slot has begun to move, and waits until it has.
    joined = int(re.search(rb"k(\d+)\x09POST", cluster.nodes[0].call("GET", second))[1])
    with ThreadPoolExecutor(1) as pool:
        joins = []

        def join():
            if not joins:
                joins.append(pool.submit(act, cluster.url, f"done key=k{joined} caller=bob"))
                wait_until(lambda: joins[0].done()
                           or b"TRYAGAIN" in cluster.nodes[0].call("INFO", "errorstats"))
        cluster.move(second, join)
        assert joins[0].result() == ["written"]
    replay_all()

    mover = threading.Thread(target=lambda: [cluster.move(key) for key in rest])
    mover.start()
    for caller in itertools.takewhile(lambda _: mover.is_alive(), range(200)):
        assert {owner(f"done key=k{key} caller={caller}") for key in keys} == {"written"}
        replay_all()
    mover.join()
    assert rows(cluster.nodes[0]) == []
    replay_all()  # The owner learns of the last moves while the node can still tell it.
    replay_all(Owner(spawn, cluster.nodes[2].url))

    run(build / "store_contract", cluster.url)
    for name in "job", "{tenant}:job":
        for fence in "1\n", "2\n":
            assert idem("lock", name, "--store", cluster.url, "--", "printenv",
                        "IDEM_FENCE").stdout == fence
    assert "one server or cluster" in idem(
        "lock", "job", *(f"--store={node.url}" for node in cluster.nodes), "--", "true",
        status=125).stderr
    assert "CROSSSLOT" in idem("lock", "a}b", "--store", cluster.url, "--wait", "1h", "--", "true",
                               status=125).stderr

    cluster.nodes[0].kill()
    replay_all()


def test_a_cluster_over_tls_while_a_replica_takes_over(servers, spawn, tls):
    cluster = Cluster(servers, replicas=1, tls_cluster="yes", tls_replication="yes", **tls)
    primary, replica = cluster.nodes[0], cluster.nodes[3]
    replica.call("CLUSTER", "REPLICATE", primary.name)
    owner = Owner(spawn, f"rediss://127.0.0.1:{primary.settings['tls_port']}"
                         "?cacert=server.crt&cert=server.crt&key=server.key")
    keys = range(30)
    assert {owner(f"done key=k{key}") for key in keys} == {"written"}
    wait_until(lambda: b"master_link_status:up" in replica.call("INFO", "replication")
               and offset(replica) == offset(primary), "the replica to catch up")

    def replays():
        answers = {owner(f"done key=k{key}").split()[0] for key in keys}
        assert "written" not in answers
        return answers

    primary.kill()
    assert replays() == {"replayed", "failed"}
    replica.call("CLUSTER", "FAILOVER", "TAKEOVER")
    wait_until(lambda: replays() == {"replayed"}, "the new primary to be found")
    assert {owner(f"done key=new{key}") for key in keys} == {"written"}
