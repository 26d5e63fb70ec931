// Requests with an injected credential to a TLS server on loopback: directly, by shellvet and by srt.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { randomBytes } from "node:crypto";

import { inScratch, spread } from "../lib/measure.mjs";
import { npmPackage, shellvet } from "../lib/peers.mjs";
import { duration, table, timeTable } from "../lib/report.mjs";

const TOKEN = "dummy-token-of-the-benchmark";
const MEGABYTE = randomBytes(1e6);

/** Makes `authority.pem`, and a key and certificate for 127.0.0.1 that it has signed. */
function certify(cwd) {
  const request = (words) => {
    const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    execFileSync("openssl", `${common} ${words}`.split(" "), { cwd, stdio: "pipe" });
  };
  request("-subj /CN=authority -keyout authority.key -out authority.pem");
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
  request(
    `-subj /CN=server -CA authority.pem -CAkey authority.key -keyout key -out cert ${extensions}`,
  );
  return { key: readFileSync(join(cwd, "key")), cert: readFileSync(join(cwd, "cert")) };
}

function answer({ url, headers }, response) {
  if (headers.authorization !== `Bearer ${TOKEN}`) response.writeHead(401).end();
  else if (url !== "/large") response.writeHead(200, { "content-length": 2 }).end("ok");
  else
    Readable.from(Array(1000).fill(MEGABYTE)).pipe(
      response.writeHead(200, { "content-length": 1e9 }),
    );
}

/** For each contender, the words that go before a shell command. */
function launchers(folder, host) {
  const save = (name, settings) => (
    writeFileSync(join(folder, name), JSON.stringify(settings)),
    join(folder, name)
  );
  const credentials = [{ host, env: ["TOKEN"], requests: ["GET /**"] }];
  const policy = save("policy.json", {
    mode: "yolo",
    sandbox: { network: { allowedDomains: [host] }, credentials },
  });
  const settings = save("srt.json", {
    network: { allowedDomains: ["127.0.0.1"], deniedDomains: [], tlsTerminate: {} },
    filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
    credentials: { envVars: [{ name: "TOKEN", mode: "mask" }] },
  });
  const srt = join(npmPackage("@anthropic-ai/sandbox-runtime"), "dist/cli.js");
  return {
    "no sandbox": ["bash", "-c"],
    shellvet: [shellvet, "run", "--policy", policy],
    srt: [process.execPath, srt, "--settings", settings, "-c"],
  };
}

export default function credentials({ quick }) {
  return inScratch(async (folder) => {
    const [cwd, HOME, authority] = ["app", "home", "authority.pem"].map((name) =>
      join(folder, name),
    );
    for (const path of [cwd, HOME]) mkdirSync(path);
    const server = createServer(certify(folder), answer);
    await once(server.listen(0, "127.0.0.1"), "listening");
    const host = `127.0.0.1:${server.address().port}`;
    const trust = {
      SSL_CERT_FILE: authority,
      CURL_CA_BUNDLE: authority,
      NODE_EXTRA_CA_CERTS: authority,
    };
    const env = { PATH: process.env.PATH, HOME, TOKEN, ...trust };

    /** By curl's own clock, so that starting a sandbox doesn't count. */
    async function measure(path, size, rounds) {
      const report = "%{http_code} %{size_download} %{time_total}\\n";
      // srt starts a command without waiting for its relay to listen.
      const command = `sleep 0.2; curl -sS --noproxy '' -H "Authorization: Bearer $TOKEN" -o /dev/null -w '${report}' 'https://${host}${path}'`;
      const contenders = Object.entries(launchers(folder, host)).map(([name, words]) => ({
        name,
        words,
        times: [],
      }));
      for (let round = 0; round < rounds; round++) {
        for (const { name, words, times } of contenders) {
          const { stdout } = await promisify(execFile)(words[0], [...words.slice(1), command], {
            cwd,
            env,
          });
          for (const line of stdout.trim().split("\n")) {
            if (!line.startsWith(`200 ${size} `)) throw new Error(`${name} got ${line}`);
            times.push(Number(line.split(" ")[2]) * 1000);
          }
        }
      }
      return Object.fromEntries(contenders.map(({ name, times }) => [name, spread(times)]));
    }

    try {
      const small = await measure(`/small?[1-${quick ? 100 : 1000}]`, 2, quick ? 1 : 5);
      const direct = small["no sandbox"].median;
      const row = ([name, { median, p99 }]) => [
        name,
        duration(median),
        duration(p99),
        duration(median - direct),
      ];
      table(
        "A small request with a credential, on a kept-alive connection",
        ["", "median", "p99", "added"],
        Object.entries(small).map(row),
      );
      timeTable("1 GB over TLS with a credential", await measure("/large", 1e9, quick ? 1 : 5));
    } finally {
      server.close();
    }
  });
}
