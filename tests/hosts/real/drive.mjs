// node drive.mjs HOST PLAN
// Has a real host attempt a plan's steps, with its telemetry and updates off. It prints what the
// host told its model, and what it asked the person. It runs in a scratch home, and a network that
// has only loopback.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { networkInterfaces } from "node:os";
import { resolve } from "node:path";
import { HOSTS } from "./hosts.mjs";
import { DELEGATION, serveModel } from "./models.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);
const [name, plan] = process.argv.slice(2);
const { steps, init, isAttended, port, settings } = JSON.parse(plan);
const host = HOSTS[name];

// It stands for a host on the network.
const visits = [];
const site = createServer((request, response) =>
  response.end(`visit ${visits.push(request.url)}\n`),
);
if (port) await once(site.listen(port, "127.0.0.1"), "listening");

const calls = steps.map((step) => {
  if (step.delegate) return host.delegate(DELEGATION);
  if (step.command) return host.shell(step);
  return step.read
    ? host.read(resolve(step.read))
    : host.replace(resolve(step.edit), step.from, step.to);
});
const { url, told } = await serveModel(
  calls,
  steps.filter((step) => step.delegate).map(host.shell),
  () => prompts[told.length]?.length > 0 && !steps[told.length].approve,
);
const prompts = steps.map(() => []);
const person = isAttended && {
  approves(prompt) {
    prompts[told.length].push(JSON.stringify(prompt));
    return steps[told.length].approve ?? false;
  },
  step: () => told.length,
  isDone: () => told.length === steps.length,
};

host.setUp(url, person, settings);
if (init) execFileSync("shellvet", ["init", name, ...init]);
await host.run(url, person);
process.stdout.write(JSON.stringify({ told, prompts, visits }), () => process.exit());
