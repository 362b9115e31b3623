#!/usr/bin/python3
"""The gateway beside plain nginx, and beside nginx + Lua + Redis, with default durability."""
import functools

from measure import heading, interleave, parser, row
from peers import Peers

ROUTES = 50
SIZES = ("10 KB", 10_000), ("1 MB", 1_000_000)


def compare(name, mode, ours, theirs, arguments, **shape):
    """Prints one row, and gives both results."""
    if mode == "replay":
        shape.setdefault("prefix", "stored")
        for target in (ours, theirs):
            target.store_keys(**shape)
    load = {target: functools.partial(target.load, mode, arguments.seconds, **shape)
            for target in (ours, theirs)}
    results = interleave(load, arguments.rounds)
    mine, peer = results[ours], results[theirs]
    row(name, f"{mine['rate']:,.0f}", f"{peer['rate']:,.0f}", f"{mine['rate'] / peer['rate']:.2f}x",
        *(f"{mine[part]:{form}} / {peer[part]:{form}}"
          for part, form in (("p50", ".2f"), ("p99", ".2f"), ("cpu", ".0f"))))
    return mine, peer


def headline(peers, versus):
    idem, lua, plain = peers.idem(), peers.lua_proxy(), peers.plain_proxy()
    _, peak = versus("new keys", "new", idem, lua)
    versus("new keys, against plain nginx", "new", idem, plain)
    versus("replays", "replay", idem, lua)
    versus("no key, against plain nginx", "unkeyed", idem, plain)
    versus("ceiling: the upstream alone, against the peer's replays", "replay", peers.upstream, lua)
    versus("ceiling: plain nginx, against the peer's new keys", "new", plain, lua)
    versus("new keys at half the peer's peak", "new", idem, lua, pause=64 * 2000 / peak["rate"])


def tls(peers, versus):
    idem, lua = peers.idem(tls=True), peers.lua_proxy(tls=True)
    versus("TLS: new keys", "new", idem, lua)
    versus("TLS: replays", "replay", idem, lua)
    versus("TLS: no key, against plain nginx", "unkeyed", idem, peers.plain_proxy(tls=True))


def routes(peers, versus):
    paths = [f"/v1/resource{number}" for number in range(ROUTES - 1)] + ["/v1/payments"]
    config = peers.folder / "routes.yaml"
    config.write_text("routes:\n" + "".join(f"  - match: POST {path}\n" for path in paths))
    locations = "".join(f"location {path} {{ proxy_pass http://api; }}" for path in paths)
    idem = peers.idem("--config", config)
    versus("50 routes: new keys", "new", idem, peers.lua_proxy())
    versus("50 routes: no key, against plain nginx", "unkeyed", idem,
           peers.plain_proxy(extra=locations))


def shapes(peers, versus):
    idem, lua, plain = peers.idem("--wait", "10s"), peers.lua_proxy(), peers.plain_proxy()
    for label, size in SIZES:
        for shape in ("json", "multipart"):
            versus(f"{label} of {shape}", "new", idem, lua, shape=shape, size=size, connections=16)
        versus(f"{label} with no key, against plain nginx", "unkeyed", idem, plain, size=size,
               connections=16)
    versus("a storm on one key", "replay", idem, lua, keys=1)
    versus("replays spread over 200,000 keys", "replay", idem, lua, keys=200_000, prefix="spread")
    slow = peers.slow_upstream(0.05)
    versus("a 50 ms upstream, 1,000 connections", "new", peers.idem(upstream=slow),
           peers.lua_proxy(slow), connections=1000)
    versus("expiry under way", "new", peers.idem("--ttl", "1s"), lua)
    versus("the access log on", "new", peers.idem("--access-log", "text"),
           peers.lua_proxy(extra="access_log access.log;"))


def responses(peers, versus):
    for label, size in SIZES:
        upstream = peers.wordy_upstream(size)
        idem, lua = peers.idem(upstream=upstream), peers.lua_proxy(upstream)
        plain = peers.plain_proxy(upstream)
        versus(f"{label} responses: replays", "replay", idem, lua, connections=16, keys=200)
        versus(f"{label} responses: no key, against plain nginx", "unkeyed", idem, plain,
               connections=16)
        versus(f"{label} responses: new keys", "new", idem, lua, connections=16)


def connections(peers, versus):
    idem, lua, plain = peers.idem(), peers.lua_proxy(), peers.plain_proxy()
    for label, count in (("1 connection", 1), ("1,000 connections", 1000)):
        versus(f"{label}: new keys", "new", idem, lua, connections=count)
        versus(f"{label}: replays", "replay", idem, lua, connections=count, keys=2000)
        versus(f"{label}: no key, against plain nginx", "unkeyed", idem, plain, connections=count)
    versus("a connection for each new key", "new", idem, lua, reuse=False)
    versus("a TLS handshake for each new key", "new", peers.idem(tls=True),
           peers.lua_proxy(tls=True), reuse=False)


def main():
    groups = {group.__name__: group
              for group in (headline, tls, routes, connections, responses, shapes)}
    options = parser(__doc__)
    options.add_argument("--seconds", type=int, default=2)
    options.add_argument("--only", choices=groups, action="append")
    arguments = options.parse_args()
    if arguments.quick:
        arguments.seconds = arguments.rounds = 1

    heading("Gateway", "idem/s", "peer/s", "ratio", "p50 ms", "p99 ms", "CPU µs a request")
    for name in arguments.only or groups:
        with Peers(arguments.build) as peers:
            groups[name](peers, functools.partial(compare, arguments=arguments))


if __name__ == "__main__":
    main()
