// How a command and a preview scale with the workspace.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { timeCalls, timeProcesses } from "../lib/measure.mjs";
import { timeTable } from "../lib/report.mjs";
import { bare, cli, fill, open, pause, succeed, withScratchHome, withSrt } from "../lib/sandboxes.mjs";

const COMMAND = "touch f";
const EDIT = { command: "sed -i s/^/x/ 0/0/0.txt" };
const GLOBS = { denyRead: ["**/*.secret", "**/*.p12", "**/id_rsa", "**/secrets.json"], denyWrite: ["**/*.lock"] };

export default async function workspaces({ quick }) {
  await withScratchHome(async (folder) => {
    await protectedFiles(folder, quick ? 10 : 30);
    manyMounts(folder, quick ? 10 : 30);
    await manyFiles(folder, quick ? 10 : 30);
  });
}

async function protectedFiles(folder, rounds) {
  const [calls, processes, boxes] = [{}, {}, []];
  for (const [count, name] of [[5, "a.pem"], [500, "a.pem"], [5, ".env"], [500, ".env"]]) {
    const workspace = fill(join(folder, count + name), count, (index) => [`${index}/${name}`, "dummy"]);
    const box = await open(workspace);
    boxes.push(box);
    calls[`${count} files named \`${name}\``] = () => succeed(box.run({ command: COMMAND }));
    processes[`${count} files named \`${name}\``] = { argv: cli(workspace, COMMAND) };
  }
  timeTable("`box.run` among protected and hidden files", await timeCalls(calls, { rounds, between: pause }));
  await Promise.all(boxes.map((box) => box.close()));
  timeTable("`shellvet run` among protected and hidden files", timeProcesses(processes, { rounds }));
}

function manyMounts(folder, rounds) {
  const workspace = fill(join(folder, "app"), 0);
  const processes = [50, 500].map((count) => {
    const shown = fill(join(folder, `shown-${count}`), count, (index) => [`${index}/file`]);
    const policyFile = `${shown}.json`;
    writeFileSync(policyFile, JSON.stringify({ sandbox: { filesystem: { allowRead: [`${shown}/*`] } } }));
    return [`${count} folders`, { argv: cli(workspace, COMMAND, "--policy", policyFile) }];
  });
  timeTable("`shellvet run` with many folders in `allowRead`", timeProcesses(Object.fromEntries(processes), { rounds }));
}

async function manyFiles(folder, rounds) {
  const file = (index) => [`${Math.floor(index / 1000)}/${Math.floor(index / 20) % 50}/${index % 20}.txt`, "line\n"];
  const [small, large] = [100, 100_000].map((count) => fill(join(folder, `${count}`), count, file));
  for (const name of ["7/7/a.secret", "50/3/.env", "99/0/a.lock"]) writeFileSync(join(large, name), "dummy");
  const policy = { sandbox: { filesystem: GLOBS } };
  const policyFile = join(folder, "policy.json");
  writeFileSync(policyFile, JSON.stringify(policy));

  const title = "100,000 files in 5,000 folders, with hidden and protected globs";
  const first = await timeCalls({ "`Sandbox.open` and `close`, the first time": async () => (await open(large, policy)).close() }, { rounds: 1, warmup: 0 });
  const boxes = { 100: await open(small, policy), "100,000": await open(large, policy) };
  const calls = await timeCalls({ "`box.run`": () => succeed(boxes["100,000"].run({ command: COMMAND })) }, { rounds, between: pause });
  await withSrt(large, GLOBS, async (srtRun) => {
    const peer = await timeCalls({ "srt, warm": () => srtRun(COMMAND) }, { rounds: 3, warmup: 1 });
    timeTable(`${title}, from Node`, { ...calls, ...peer, ...first });
  });
  const processes = { "bare bubblewrap": { argv: bare(large, COMMAND) }, "`shellvet run`, repeated": { argv: cli(large, COMMAND, "--policy", policyFile) } };
  timeTable(`${title}, as a process`, timeProcesses(processes, { rounds }));

  const edits = {};
  for (const [size, box] of Object.entries(boxes)) {
    edits[`\`box.run\`, ${size} files`] = () => succeed(box.run(EDIT));
    edits[`\`box.preview\`, ${size} files`] = () => succeed(box.preview(EDIT));
  }
  timeTable("A one-file edit, run and previewed, with 50 ms between calls", await timeCalls(edits, { rounds, between: pause }));
  await Promise.all(Object.values(boxes).map((box) => box.close()));
}
