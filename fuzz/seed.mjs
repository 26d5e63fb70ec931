// Writes each fuzz target's first corpus and dictionary, from the test cases, specs, rules and docs.

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const read = (folder, ending) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(ending))
    .map((name) => readFileSync(join(folder, name), "utf8"));
const found = (texts, pattern) =>
  texts.flatMap((text) => [...text.matchAll(pattern)].map((match) => match[1]));

const commands = found(read("tests/cases", ".jsonl"), /^(\{.*)$/gm).flatMap(
  (line) => JSON.parse(line).command ?? [],
);
const [specs, rules] = ["specs", "rules"].map((name) => read(`crates/policy/${name}`, ".toml"));
const examples = found(
  [...specs, ...rules],
  /^(?:examples\.\w+|read|write|execute|network|system|matches) = \[\s*["'](.+?)["'][,\]]/gm,
);
const scripts = (program) =>
  found([...commands, ...specs], new RegExp(`${program} [^'\\n]*'([^']+)'`, "g"));
const keys = (schema) => found([readFileSync(schema, "utf8")], /"([\w$]+)"/g);

const policies = [
  ...found(read("docs", ".md"), /^```toml\n(.*?)^```/gms),
  ...read("crates/cli/src/init", ".toml"),
  ...rules.flatMap((text) => text.split(/^(?=\[\[)/m)),
  ...specs.flatMap((text) =>
    text
      .replaceAll(/^\[(?=\w)/gm, "[programs.")
      .split(/^(?=\[programs\.[\w-]+\])/m)
      .slice(0, 8),
  ),
  '{"mode":"auto","rules":[{"behavior":"deny","content":"npm\\\\s+pub","matches":["npm publish"]}],"limits":{"nodes":9}}',
  '{"tools":{"web":"network"},"sandbox":{"network":{"allowedDomains":["*.example.com:443"]},"filesystem":{"denyRead":["~/a/**"]}}}',
];

const call = { command: "mkdir build", hosts: ["example.com"], timeout: 5 };
const requests = Object.entries({
  open: { protocol: 1, workspace: "/app", policy: { mode: "auto" } },
  check: { call, cwd: "src" },
  run: {
    call,
    ask: true,
    stream: true,
    window: 1,
    stdin: "aGk=",
    env: { A: "b" },
    encoding: "base64",
  },
  preview: {
    call: { tool: "writeFile", path: "a", content: "aGk=" },
    requested: true,
    approval: "a",
  },
  apply: { preview: "a", approved: true },
  discard: { preview: "a" },
  undo: { approved: true },
  answer: { question: 2, approve: true },
  reject: { call },
  clearRejections: { call },
  cancel: { request: 2 },
  ack: { request: 2, count: 1 },
  setMode: { mode: "yolo" },
  addRules: { rules: [{ behavior: "allow", command: "mkdir" }] },
  jobs: {},
  jobOutput: { job: "1", wait: 5 },
  stopJob: { job: "1" },
  audit: { limit: 3 },
  close: {},
}).map(([method, params], id) => `${JSON.stringify({ id, method, params })}\n`);

const hosts = [
  "example.com",
  "a.denied.test",
  "mixed.test",
  "local.test",
  "none.test",
  "8.8.8.8",
  "0x7f.1",
  "[::ffff:a00:1]",
];
const answer = "<<<<HTTP/1.1 200 OK\r\nConnection: keep-alive, x\r\nContent-Length: 2\r\n\r\nhi";
const exchanges = hosts.flatMap((host) => [
  `GET http://${host}/a?b HTTP/1.1\r\nHost: a\r\n\r\n`.repeat(2) + answer,
  `POST http://me@${host}:81/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n2\r\nhi\r\n0\r\n\r\n${answer}`,
  `CONNECT ${host}:443 HTTP/1.1\r\n\r\nhello${answer}`,
  `\x05\x01\x00\x05\x01\x00\x03${String.fromCharCode(host.length)}${host}\x00\x50hello${answer}`,
]);
exchanges.push(
  "\x05\x01\x00\x05\x01\x00\x01\x08\x08\x08\x08\x00\x50hello",
  `\x05\x01\x00\x05\x01\x00\x04${" ".repeat(16)}\x00\x50`,
);

const query = '{"query":"query Q { a } fragment F on T { b }"}';
for (const host of ["localhost:8080", "example.com:81"]) {
  const head = `HTTP/1.1\r\nHost: ${host}\r\nX-Token: shellvet_stand_in_0\r\n`;
  for (const opening of [`GET http://${host}`, `CONNECT ${host} HTTP/1.1\r\n\r\nGET `]) {
    exchanges.push(
      `${opening}/v1/a ${head}\r\n<<<<HTTP/1.1 200 $\r\nA: $\r\n$: a\r\nTransfer-Encoding: chunked\r\n\r\n11\r\n$\r\n0\r\n\r\n`,
      `${opening}/v1/a ${head}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n<<<<HTTP/1.1 101 \r\nUpgrade: websocket\r\n\r\n\x01\x11$`,
      `${opening}/public/a/../%62 HTTP/1.1\r\nAuthorization: Basic YTpi\r\n\r\n${answer}`,
      `${opening.replace("GET", "POST")}/graphql ${head}Content-Length: ${query.length}\r\n\r\n${query}${answer}`,
    );
  }
}

const split = (text) => text.split(" ");
const targets = {
  shell: [
    [...commands, ...examples],
    [
      ...split("$( $(( )) ${ <( <<- <<< [[ ]] && || ;; ;& |& >& $' {1..9} =( [@] :- ## // @P"),
      ...found(commands, /([a-zA-Z_-]{2,12})/g),
    ],
  ],
  sed: [scripts("sed"), split("s/a/b/ y/a/b/ [[:alpha:]] [[.a.]] [[=a=]] \\n 1~2 ,+3")],
  awk: [
    scripts("awk"),
    split(
      "BEGIN END print printf getline system( function length if( while( for( |& >> ++ @load ARGV ENVIRON /inet /dev/stderr",
    ),
  ],
  policy: [policies, keys("docs/policy.schema.json")],
  serve: [
    [...requests, requests.join(""), ...requests.map((request) => requests[2] + request)],
    [
      ...found(requests, /("\w+")/g),
      ...keys("docs/policy.schema.json"),
      ...split("runInBackground dangerouslyDisableSandbox readFile editFile"),
    ],
  ],
  proxy: [
    exchanges,
    [
      ...hosts,
      ...split(
        "<<<< \r\n HTTP/1.0 TRACE OPTIONS HEAD Upgrade: Connection: localhost 8.8.4.4 :25 :1 %2e",
      ),
      ...split("%2f %25 /.. mutation Content-Encoding: gzip shellvet_stand_in_0"),
    ],
  ],
};

for (const [target, [seeds, words]] of Object.entries(targets)) {
  const folder = join(process.argv[2], target);
  mkdirSync(join(folder, "corpus"), { recursive: true });
  for (const seed of seeds)
    writeFileSync(join(folder, "corpus", createHash("sha1").update(seed).digest("hex")), seed);
  const escaped = [...new Set(words)].map((word) =>
    Buffer.from(word).toString("hex").replaceAll(/../g, "\\x$&"),
  );
  writeFileSync(join(folder, "words"), escaped.map((word) => `"${word}"\n`).join(""));
}
