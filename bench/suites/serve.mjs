// Throughput, the file tools, and the memory of a session.

import { spawn } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { timeCalls, timeProcesses } from "../lib/measure.mjs";
import { duration, table, timeTable } from "../lib/report.mjs";
import { cli, fill, open, pause, succeed, withScratchHome } from "../lib/sandboxes.mjs";

const GIGABYTE = "yes 'a line of ordinary output, about as long as most' | head -c 1000000000";

/** A field of /proc/PID/status or smaps_rollup, as a number. */
const field = (pid, file, name) => Number(readFileSync(`/proc/${pid}/${file}`, "utf8").match(`${name}:\\s+(\\d+)`)[1]);

function descendants(pid) {
  const parentOf = (other) => {
    try {
      return field(other, "status", "PPid");
    } catch {
      return undefined;
    }
  };
  const children = readdirSync("/proc").filter((other) => /^\d+$/.test(other) && parentOf(other) === Number(pid));
  return children.flatMap((child) => [child, ...descendants(child)]);
}

export default async function serve({ quick }) {
  await withScratchHome(async (folder) => {
    const workspace = fill(join(folder, "app"), 1100, (index) => [`${index < 100 ? 100 : 1000}/${index}`]);
    const piped = (...argv) => ({ argv: ["sh", "-c", '"$@" | cat > /dev/null', "sh", ...argv] });
    const pipes = { "a plain pipe": piped("bash", "-c", GIGABYTE), "`shellvet run`": piped(...cli(workspace, GIGABYTE)) };
    const throughput = timeProcesses(pipes, { rounds: 5 });

    const box = await open(workspace);
    const runner = descendants(process.pid).find((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("\0serve"));
    const megabytes = (kilobytes) => `${(kilobytes / 1024).toFixed(1)} MB`;
    await succeed(box.run({ command: "true" }));
    await pause();
    const memory = [
      ["idle, resident", megabytes(field(runner, "status", "VmRSS"))],
      ["idle, with bubblewrap and the prepared sandbox, proportional", megabytes([runner, ...descendants(runner)].reduce((sum, pid) => sum + field(pid, "smaps_rollup", "Pss"), 0))],
    ];
    const stream = async () => {
      let length = 0;
      for await (const event of box.stream({ command: GIGABYTE })) length += event.type === "stdout" ? event.data.length : 0;
      if (length !== 1e9) throw new Error(`streamed ${length} bytes`);
    };
    const readPipe = async () => {
      let length = 0;
      for await (const text of spawn("bash", ["-c", GIGABYTE]).stdout.setEncoding("utf8")) length += text.length;
      if (length !== 1e9) throw new Error(`read ${length} bytes`);
    };
    const inNode = { "a plain pipe that Node reads as text": readPipe, "`box.stream`": stream };
    timeTable("1 GB through standard output", { ...throughput, ...(await timeCalls(inNode, { rounds: 3, warmup: 0 })) });
    memory.push(["peak, after streaming 1 GB", megabytes(field(runner, "status", "VmHWM"))]);
    const start = performance.now();
    await Promise.all(Array.from({ length: 200 }, () => succeed(box.run({ command: "sleep 2" }))));
    memory.push([`peak, after 200 of \`sleep 2\` at once, which took ${duration(performance.now() - start)}`, megabytes(field(runner, "status", "VmHWM"))]);
    table("The memory of `shellvet serve`", ["", "memory"], memory);

    const tools = {};
    const tool = (name, call) => (tools[name] = () => succeed(box.run(call)));
    for (const [label, size] of [["100 KB", 1e5], ["1 MB", 1e6]]) {
      const path = `${size}.txt`;
      tool(`\`writeFile\`, ${label}`, { tool: "writeFile", path, content: "line\n".repeat(size / 5) + "end" });
      tool(`\`readFile\`, ${label}`, { tool: "readFile", path, length: size });
      tool(`\`editFile\`, ${label}`, { tool: "editFile", path, search: "end", replace: "END" });
    }
    for (const path of ["100", "1000"]) tool(`\`listDirectory\`, ${path} entries`, { tool: "listDirectory", path });
    for (const count of [100, 1000]) {
      tools[`\`preview\` that changes ${count} files`] = () => succeed(box.preview({ command: `for f in ${count}/*; do echo x > "$f"; done` }, { requested: true }));
    }
    timeTable("File tools and previews from Node", await timeCalls(tools, { rounds: quick ? 3 : 15 }));
    await box.close();
  });
}
