// Clients for the hosts that an editor drives over JSON-RPC. They stand in for the person.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const LINES = {
  frame: (text) => `${text}\n`,
  read: (stream, receive) =>
    createInterface(stream).on("line", (line) => line.startsWith("{") && receive(line)),
};

const HEADERS = {
  frame: (text) => `Content-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`,
  read(stream, receive) {
    let bytes = "";
    stream.setEncoding("latin1").on("data", (more) => {
      bytes += more;
      for (let header; (header = /Content-Length: (\d+)\r\n\r\n/.exec(bytes));) {
        const start = header.index + header[0].length;
        const end = start + Number(header[1]);
        if (bytes.length < end) break;
        receive(Buffer.from(bytes.slice(start, end), "latin1").toString());
        bytes = bytes.slice(end);
      }
    });
  },
};

/** Starts a host. `onMessage` gets its requests and notifications, and returns any answer. */
function connect([program, ...args], env, onMessage, { frame, read } = LINES) {
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const send = (message) =>
    child.stdin.write(frame(JSON.stringify({ jsonrpc: "2.0", ...message })));
  const waiting = [];
  read(child.stdout, (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) return error ? waiting[id].reject(new Error(line)) : waiting[id].resolve(result);
    const answer = onMessage(method, params);
    if (id !== undefined) send({ id, result: answer ?? null });
  });
  child.on("exit", (status) =>
    waiting.forEach(({ reject }) => reject(new Error(`${program}: ${status}`))),
  );
  const request = (method, params) =>
    new Promise((resolve, reject) =>
      send({ id: waiting.push({ resolve, reject }) - 1, method, params }),
    );
  return { request, send, close: () => child.kill() };
}

/** One conversation in the Agent Client Protocol. A refusal may end a turn, so there can be several. */
export async function acp(command, env, { approves, isDone }) {
  const host = connect(command, env, (method, params) => {
    if (method !== "session/request_permission") return undefined;
    const wanted = approves(params.toolCall) ? "allow_once" : "reject_once";
    const { optionId } = params.options.find(({ kind }) => kind === wanted);
    return { outcome: { outcome: "selected", optionId } };
  });
  await host.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await host.request("session/new", { cwd: process.cwd(), mcpServers: [] });
  for (let turn = 0; turn < 5 && !isDone(); turn++) {
    await host.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "go" }] });
  }
  host.close();
}

/** One conversation with Copilot, in the protocol of its SDK. */
export async function copilotServer(command, env, { approves, isDone }) {
  let finish;
  const onMessage = (_, { sessionId, event }) => {
    if (event?.type === "session.idle") finish();
    if (event?.type !== "permission.requested" || event.data.resolvedByHook) return;
    const { requestId, permissionRequest } = event.data;
    const result = { kind: approves(permissionRequest) ? "approve-once" : "reject" };
    host.request("session.permissions.handlePendingPermissionRequest", {
      sessionId,
      requestId,
      result,
    });
  };
  const host = connect(command, env, onMessage, HEADERS);
  const { sessionId } = await host.request("session.create", {
    model: env.COPILOT_MODEL,
    provider: { type: "anthropic", baseUrl: env.COPILOT_PROVIDER_BASE_URL, apiKey: "unused" },
    workingDirectory: process.cwd(),
    streaming: true,
    requestPermission: true,
    enableConfigDiscovery: true,
    enableFileHooks: true,
  });
  for (let turn = 0; turn < 5 && !isDone(); turn++) {
    const finished = new Promise((resolve) => (finish = resolve));
    await host.request("session.send", { sessionId, prompt: "go" });
    await finished;
  }
  host.close();
}

/** One turn in Codex's app server. */
export async function appServer(command, env, { approves }) {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const host = connect(command, env, (method, params) => {
    if (method === "turn/completed") finish();
    if (!method.endsWith("/requestApproval")) return undefined;
    return { decision: approves(params) ? "accept" : "decline" };
  });
  await host.request("initialize", { clientInfo: { name: "test", version: "1" } });
  host.send({ method: "initialized" });
  // Otherwise a person must trust the new hook at Codex's prompt.
  const config = { bypass_hook_trust: true };
  const { thread } = await host.request("thread/start", { cwd: process.cwd(), config });
  await host.request("turn/start", { threadId: thread.id, input: [{ type: "text", text: "go" }] });
  await finished;
  host.close();
}
