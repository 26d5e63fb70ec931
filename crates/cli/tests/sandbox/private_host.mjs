// A TLS server on loopback that wants a secret: a git host, three registries and an API.
// It takes its folder, prints its port, and notes each request that had the secret in `requests`.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:https";
import { gzipSync } from "node:zlib";

process.chdir(process.argv[2]);
process.stdin.on("end", () => process.exit()).resume();
const [secret, key, cert] = ["secret", "key", "cert"].map((name) => readFileSync(name, "utf8"));

function isLoggedIn({ method, url, headers: { authorization = "" } }) {
  const [scheme, rest] = authorization.split(" ");
  const login = scheme === "Basic" ? atob(rest) : authorization;
  if (login.endsWith(secret)) appendFileSync("requests", `${method} ${url}\n`);
  return login.endsWith(secret);
}

function git(request, response) {
  const { pathname, search } = new URL(request.url, "https://localhost");
  const backend = spawn("git", ["http-backend"], {
    env: {
      ...process.env,
      GIT_PROJECT_ROOT: process.cwd(),
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "me",
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"] ?? "",
    },
  });
  request.pipe(backend.stdin);
  backend.stdout.toArray().then((pieces) => {
    const reply = Buffer.concat(pieces);
    response.setHeader("content-type", /Content-Type: (.*)/.exec(reply)[1]);
    response.end(reply.subarray(reply.indexOf("\r\n\r\n") + 4));
  });
}

let stream;
const api = {
  "/api/echo": (response) =>
    response
      .writeHead(200, secret, { "x-echo": secret, [secret]: "1" })
      .end(`${secret} ${btoa(secret)}`),
  "/api/packed": (response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(`packed ${secret}`)),
  "/api/unreadable": (response) => response.writeHead(200, { "content-encoding": "br" }).end("?"),
  "/api/redirect": (response) =>
    response.writeHead(302, { location: `/elsewhere?${secret}` }).end(),
  // The stream goes on only once the client has seen its start.
  "/api/stream": (response) =>
    (stream = response).write(`data: one\n\ndata: ${secret.slice(0, 9)}`),
  "/api/next": (response) => response.end(() => stream.end(`${secret.slice(9)}\n\n`)),
};

const server = createServer({ key, cert }, (request, response) => {
  if (!isLoggedIn(request)) return response.writeHead(401, { "www-authenticate": "Basic" }).end();
  if (request.url.includes(".git/")) return git(request, response);
  if (request.url in api) return api[request.url](response);
  const path = `web${decodeURIComponent(request.url).replace(/\/$/, "/index.html")}`;
  if (!existsSync(path) || !statSync(path).isFile()) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": "text/html" }).end(readFileSync(path));
});

server.on("upgrade", (request, socket) => {
  if (!isLoggedIn(request)) return socket.destroy();
  const accept = createHash("sha1").update(
    `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`,
  );
  socket.write(
    `HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept.digest("base64")}\r\n\r\n`,
  );
  const text = `${secret} ${secret[0]}`;
  socket
    .on("error", () => {})
    .on("data", () => socket.write(Buffer.from([0x81, text.length, ...Buffer.from(text)])));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
