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

const patch =
  "*** Begin Patch\n*** Add File: a\n+b\n*** Update File: .env\n*** Move to: ../c\n@@\n-d\n+e\n*** End Patch";
const hookSources = ["hook", "hook/hosts", "hook/hosts/gemini", "init/import"].flatMap((folder) =>
  read(`crates/cli/src/${folder}`, ".rs"),
);
const paths = { path: "src", file_path: "a/../.env", filePath: "~/a", glob: "*.rs" };
const events = Object.entries({
  PreToolUse: "Bash Read Grep Write Edit MultiEdit apply_patch run_in_terminal create_file",
  PermissionRequest: "Bash",
  preToolUse: "Shell bash view str_replace_editor",
  beforeShellExecution: "",
  BeforeTool: "run_shell_command read_many_files replace",
  "tool.execute.before": "bash edit apply_patch",
}).flatMap(([hook_event_name, tools]) =>
  tools.split(" ").map((tool_name) => {
    const command = tool_name === "apply_patch" ? patch : "cat src/* | grep -r a . > b";
    const tool_input = { command, patchText: patch, edits: [], include: ["a"], ...paths };
    return { hook_event_name, tool_name, tool_input, command, cwd: "." };
  }),
);
const listed = ["Bash(git push:*)", "Bash(a * | b)", "Read(./**/.env)", "Edit(//a/[b]?)", "mcp__a"];
const fences = {
  network: { allowedDomains: ["*.example.com"], deniedDomains: ["example.com:25"] },
  filesystem: { denyRead: ["~/a"], allowWrite: ["./b/**"] },
};
const hookInputs = [
  ...[
    ...events,
    { toolName: "bash", toolArgs: '{"command":"ls"}' },
    ...["allow", "ask", "deny"].map((list) => ({ permissions: { [list]: listed } })),
    { permissions: { deny: ["Shell(git:p*)", "WebFetch(domain:example.com)"] }, sandbox: fences },
    fences,
    [{ behavior: "deny", tool: "Bash", content: "^a" }],
    { tools: { exclude: ["run_shell_command(git)"], core: [] }, deniedUrls: ["example.com"] },
    { hooks: { PreToolUse: [{ hooks: [{ command: "/bin/shellvet hook claude || exit 2" }] }] } },
  ].map((value) => JSON.stringify(value)),
  '[[rule]]\ntoolName = "*"\ncommandRegex = "git .*"\ndecision = "deny"\npriority = 9\n',
  patch,
  `apply_patch <<'E'\n${patch}\nE\n`,
  ...found(read("crates/host/src/audit", "redact.rs"), /^ {8}(.*«.*)$/gm).map((line) =>
    line.replaceAll(/[«»]/g, "").replaceAll("⏎", "\n"),
  ),
];

const bytes = (text) => Buffer.from(text, "latin1");
const url = "https://me:pw@example.com/a/";
const files = [
  '[core]\n\tworktree = ../../../a ; b\n[remote "a\\"b"]\r\n\turl = "c\\n" d\\\n e\n\tprune\n',
  bytes(`DIRC\0\0\0\x02\0\0\0\x01${"a".repeat(60)}\0\x01b\0`),
  bytes(`100644 a\0${"b".repeat(20)}40000 c\0${"d".repeat(20)}`),
  bytes("\0\x07\x01\0\0\x01\0\0\0\0\0\0\x07example\x03com\0\0\x01\0\x01"),
  bytes("\x30\x82\x04\xbd\x02\x01\0"),
  "é a\r\nb\r\n<<<<a\nb<<<<😀\n",
  Buffer.concat([Buffer.from("\ufeff😀 a\r\n", "utf16le"), bytes("<<<<a\n<<<<b")]),
  `registry=${url}\nsave-exact = true ; a\n//example.com/:_authToken=\${HOME}\n//example.com/:_auth=YTpi`,
  `registry "${url}"\nignore-scripts true\n`,
  `npmScopes:\n  a:\n    npmRegistryServer: ${url}\n    npmAuthToken: >-\n      b\n`,
  `[global]\nextra_index_url =\n  /opt/wheels\n  ${url}\n`,
  `[[index]]\nname = 'a'\nurl = '${url}'\ndefault = true\n`,
  `[registries.a]\nindex = 'sparse+${url}'\ntoken = 'b'\n[profile.dev]\ndebug = 0\n`,
  `GOPROXY=${url},direct\norg.gradle.parallel=true\nmachine example.com login a password b\n`,
  `<settings><mirrors><mirror><id>a&amp;b</id><url>${url}</url></mirror></mirrors></settings>`,
];

// A log is in postcard's format, where a number under 128 is one byte.
const osString = (text) => `\0${String.fromCharCode(text.length)}${text}`;
const node = (mode) => `\x01\x02\0\0${mode}\x03\x01${"\0".repeat(10)}`;
const [file, folder] = ["\xa4\x83\x02", "\xed\x83\x01"].map(node);
const steps = [
  ["/a", `\x06${folder}`],
  ["/a/b", "\0\0"],
  ["/a/c", `\x04${file}\x02\0`],
  ["/a", `\x02${osString("/d")}${folder}`],
  ["/d/c", `\x03${osString("/e")}${file}${file}`],
  ["/e", `\x05${file}\0`],
  ["/d/b", `\x01${file}\x01\0\0`],
  ["/e", `\x07\x01${file}`],
  ["/e", "\x08\x01"],
].map(([path, step]) => `\x02\0${osString(path)}${step}`);
const savedShell = [
  "hashall:extglob|errexit:hashall|@|a|1|b|PATH|x|1|/a:/bin|L|ai|2|b|c|0|5|M|A|1|b|c d",
  "DIRSTACK|a|2|/a|/b|0|1||/app\n|0022\ndeclare -a E=()\ndeclare -x U\n",
  "declare -f f\ndeclare -fx g\n|f () \n{ \n    :\n}\ng () \n{ \n    :\n}\ndeclare -fx g\n|",
].join("|");
const states = [
  savedShell.replaceAll("|", "\0"),
  ...[...steps, steps.join("")].map((log) => bytes(`shellvet history 1\n\0\0\0\0\0\0${log}`)),
  readFileSync("fuzz/targets/index.jsonl"),
  readFileSync("tests/first-release/undo-record/plan.json"),
];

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
  hook: [hookInputs, [...found(hookSources, /"([\w*:. ]{2,30})"/g), ...split("*** ** ~/ // :*")]],
  files: [
    files,
    [
      ...found([readFileSync("crates/host/tools.toml", "utf8")], /["/]([\w.-]{3,30})(?=["/])/g),
      ...split("<<<< :// http:// \r\n ${ _password username token .invalid localhost link"),
    ],
  ],
  state: [states, [...steps.map(bytes), ...split("true false null symlink directory IFS builtin")]],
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
