import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { test } from "node:test";

import { openSandbox } from "../support/sandbox.mjs";

test("Node's own fetch goes through the proxy", async (t) => {
  process.env.PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
  // NO_PROXY doesn't name this address, and only the proxy leads to it.
  const server = createServer((_, response) => response.end("served")).listen(0, "127.0.0.2");
  t.after(() => server.close());
  await once(server, "listening");
  const host = `127.0.0.2:${server.address().port}`;
  const { box } = await openSandbox(t, {
    files: { "get.mjs": "console.log(await (await fetch(process.argv[2])).text())" },
    policy: { sandbox: { network: { allowedDomains: [host], trustedDomains: [host] } } },
  });

  assert.equal((await box.run({ command: `node get.mjs http://${host}` })).stdout, "served\n");
  const { violations } = await box.run({ command: "node get.mjs https://example.com" });
  assert.deepEqual(
    violations.map(({ target }) => target),
    ["example.com:443"],
  );
});
