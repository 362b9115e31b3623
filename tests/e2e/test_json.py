"""The JSON and YAML readers, against Python's."""
import json
import random
from pathlib import Path

import pytest
import yaml

from support.programs import run

REFUSED = object()
NUMBERS = ["0", "-0", "12", "1.50", "1e400", "-1E-2", "9007199254740993", "1" * 40]
CHARACTERS = 'ab"\\/\n\t\0\x7f\u00e9\u20ac\u2028\uffff\U0001f600'


@pytest.fixture
def echo(build):
    def read(texts, suffix):
        paths = [Path(f"{number}{suffix}") for number in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_bytes(text)
        lines = run(build / "json_echo", *paths, text=False).stdout.split(b"\n")[:-1]
        assert len(lines) == len(texts)
        return lines
    return read


def refuse(constant):
    raise ValueError(constant)


def exactly(text):
    """Python's reading, with the text of numbers and every member kept."""
    def number(digits):
        return "number", digits
    try:
        value = json.loads(text.decode(), parse_int=number, parse_float=number,
                           parse_constant=refuse, object_pairs_hook=lambda pairs: {"": pairs})
        json.dumps(value, ensure_ascii=False).encode()  # fails on an unpaired surrogate
        return value
    except ValueError:
        return REFUSED


def document(chance, depth=0):
    def string():
        text = "".join(chance.choices(CHARACTERS, k=chance.randrange(4)))
        text = "x" * chance.randrange(12) + text  # strings are scanned eight bytes at a time
        return json.dumps(text, ensure_ascii=chance.random() < 0.5)

    def children():
        return [document(chance, depth + 1) for _ in range(chance.randrange(4))]

    makers = [string, lambda: chance.choice(NUMBERS),
              lambda: chance.choice(["true", "false", "null"]),
              lambda: "[" + ",".join(children()) + "]",
              lambda: "{" + ",".join(f"{string()}:{child}" for child in children()) + "}"]
    return chance.choice(["", " ", "\r\n\t"]) + chance.choice(makers[:3 if depth > 3 else 5])()


def damage(chance, text):
    at = chance.randrange(len(text))
    stray = bytes([chance.choice(b'{}[],:"\\0123456789.eE+-ud8 \n\x00\x80\xc3\xed\xff')])
    return text[:at] + chance.choice([b"", stray]) + text[at + chance.randrange(2):]


def test_accepts_refuses_and_reads_json_as_python_does(echo):
    chance = random.Random(1)
    texts = [document(chance).encode() for _ in range(1000)]
    texts += [damage(chance, text) for text in texts * 2]
    texts += [b"", b"NaN", b"[1,]", b'{"a":1,}', b"01", b"'a'", b'"\\ud800"', b'"\xed\xa0\x80"']
    expected = [exactly(text) for text in texts]
    assert 500 < expected.count(REFUSED) < 2000
    for text, line, value in zip(texts, echo(texts, ".json"), expected):
        assert (REFUSED if line.startswith(b"!") else exactly(line)) == value, text


def test_reads_yaml_as_pyyaml_does(echo):
    chance = random.Random(2)
    values = [json.loads(document(chance).replace("1e400", "7")) for _ in range(150)]
    values = [{"first": value, "again": value} for value in values]  # dumped as an alias
    texts = [yaml.safe_dump(value, default_flow_style=chance.random() < 0.5).encode()
             for value in values]
    texts.append(b"a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {x: 0, <<: [*a, *b]}\nd: {<<: *b}")
    texts.append(b"\xef\xbb\xbf---\r\na: |\r\n  two\r\n  lines\r\nb: !!str 1\r\n")
    for text, line in zip(texts, echo(texts, ".yaml")):
        assert json.loads(line) == yaml.safe_load(text), text
