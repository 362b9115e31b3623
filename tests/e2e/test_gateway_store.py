"""The gateway when its store is the default one, is full, or fails."""
import os
import resource
import signal
import stat

from support.gateway import Gateway
from support.programs import IDEM
from support.upstream import Gate, Upstream, answer


def test_the_default_store_follows_the_user_and_keeps_to_one_api(spawn, idem, upstream, tmp_path):
    def start(url, *flags, **options):
        words = IDEM, "proxy", "--listen", "127.0.0.1:0", "--upstream", url, *flags
        return Gateway(spawn(*words, **options), None)

    first = start(upstream.url)
    first.post("k")
    assert first.process.stop() == 0
    assert stat.S_IMODE(os.stat(tmp_path / "state/idem/keys.db").st_mode) == 0o600
    assert start(upstream.url, cwd="/").post("k").replayed

    with Upstream() as other:
        refused = idem("proxy", "--listen", "127.0.0.1:0", "--upstream", other.url, status=2)
        assert upstream.url in refused.stderr and "--namespace" in refused.stderr
        assert not start(other.url, "--namespace", "other").post("k").replayed
        assert start(other.url, "--namespace", "proxy").post("k").replayed
        assert (upstream.count, other.count) == (1, 1)


def test_a_full_store_refuses_new_keys_and_keeps_the_old(gateway, upstream):
    upstream.default = answer(201, b"x" * 100_000)
    proxy = gateway("--max-store-size", "1MiB")
    refusals = (n for n in range(100) if proxy.post(f"k{n}").problem == (503, "store_unavailable"))
    stored = next(refusals)
    assert upstream.count == stored > 0
    assert all(proxy.post(f"k{n}").replayed for n in range(stored))
    proxy.process.wait_for("the store is full")


def test_a_full_disk_answers_a_new_key_that_came_with_a_large_replay(gateway, upstream):
    body = bytes(17_000_000)
    upstream.default = answer(201, body)
    proxy = gateway("--max-response", "32MiB", "--workers", 1, restore_signals=False)
    proxy.post("old")
    proxy.pause()
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    new, old = proxy.send("new"), proxy.send("old")
    proxy.process.send_signal(signal.SIGCONT)
    assert old.response().body == body
    assert new.response().problem == (503, "store_unavailable") and upstream.count == 1


def test_nothing_is_forwarded_while_the_store_is_down(gateway, upstream, redis_server, wait_until):
    proxy = gateway(store=redis_server.url)
    redis_server.stop()
    assert proxy.post("k").problem == (503, "store_unavailable") and upstream.count == 0
    assert proxy.post().status == 201
    redis_server.start()
    wait_until(lambda: proxy.post("k").status == 201)
    assert upstream.count == 2
    proxy.process.wait_for("answers again")


def test_a_result_that_cannot_be_written_is_delivered_and_written_later(gateway, upstream,
                                                                        redis_server, wait_until):
    gate = upstream.script(Gate())
    proxy = gateway(store=redis_server.url)
    first = proxy.send("k")
    gate.wait()
    redis_server.stop()
    gate.open()
    assert first.response().json == {"id": 1}
    redis_server.start()
    wait_until(lambda: proxy.post("k").replayed)
    assert upstream.count == 1


def test_stopping_while_the_store_is_down_names_the_lost_result(gateway, upstream, redis_server):
    gate = upstream.script(Gate())
    proxy = gateway("--drain-timeout", "50ms", store=redis_server.url)
    first = proxy.send("k")
    gate.wait()
    redis_server.stop()
    gate.open()
    assert first.response().status == 201 and proxy.post("other").status == 503
    assert proxy.process.stop() == 0
    assert 'key "k": its outcome (status 201) was not recorded' in proxy.process.log()
    redis_server.start()
    assert gateway(store=redis_server.url).post("k").status == 409 and upstream.count == 1


def test_an_observer_serves_everyone_while_the_store_is_down(gateway, redis_server):
    proxy = gateway("--mode", "observe", "--max-buffered", "100KiB", store=redis_server.url)
    redis_server.stop()
    assert [proxy.post(f"k{n}", b"x" * 30_000).status for n in range(20)] == [201] * 20
    assert proxy.process.stop() == 0
