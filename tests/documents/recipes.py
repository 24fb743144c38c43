"""Runs the steps of a recipe exactly as the served /patterns.md words them."""

import re
from itertools import count

from tests.support.keys import escape

_PLACEHOLDER = re.compile(r"<(\w+)>")
_STEP = re.compile(r"^([a-z-]+) +(/\S+)(?:\n +signs +(\S+))?$", re.MULTILINE)


def fill(template, values, encode=escape):
    return _PLACEHOLDER.sub(lambda found: encode(str(values[found[1]])), template)


class Recipe:
    """Supplies each write's id and nonce, and signs for a `key`."""

    def __init__(self, client, page, title, values):
        section = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
        self.steps = {name: (path, signs) for name, path, signs in _STEP.findall(section)}
        self.unused = set(self.steps)
        self._client = client
        self._values = values
        self._serial = count(1)

    def url(self, step, key=None, **values):
        self.unused.discard(step)
        path, signs = self.steps[step]
        serial = next(self._serial)
        values = {"id": f"{serial:016}", "nonce": serial} | self._values | values
        if signs:
            values["did"] = key.did
            values["sig"] = key.sign(fill(signs, values, str))
        return fill(path, values)

    def start(self, step, key=None, **values):
        return self._client.get(self.url(step, key, **values))

    async def run(self, step, key=None, expect=200, **values):
        response = await self.start(step, key, **values)
        assert response.status == expect, response.text
        return response

    async def json(self, step, **values):
        return (await self.run(step, **values)).json()

    def ttl(self, step):
        return int(re.search(r"ttl=(\d+)", self.steps[step][0])[1])


async def recipe(server, title, **values):
    return Recipe(server, (await server.get("/patterns.md")).text, title, values)
