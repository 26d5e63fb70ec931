// Prints tree-sitter-bash's parser.c with only the states that shellvet can reach.
// Usage: node prune-grammar.mjs PATH_OF_PARSER_C
//
// The grammar only ever sees an outline of keywords and operators (crates/policy/src/shell). Its
// states for quotes, expansions, arithmetic and redirects would be most of the wasm, and its lexer
// the slowest function to compile. A state dropped in error makes a command unreadable, and the
// parity tests compare with the binary's whole grammar.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const OUTLINE_WORDS =
  "if then elif else fi while until for do done case in esac ! & && | || ; ;; ( ) { }";
/** What the lexers may take a stand-in for, and the end of the text. */
const OTHER_TOKENS = "word variable_name extglob_pattern end";
/** NUL stands for the end of the text. */
const ALPHABET = [...new Set(`\0 c${OUTLINE_WORDS}`)].map((character) => character.charCodeAt(0));
const [ERROR_STATE, START_STATE] = [0, 1];

let source = readFileSync(process.argv[2], "utf8");

const definition = (name) =>
  new RegExp(`(?<=^static [^\\n]* ${name}[[(][^\\n]*\\{\\n)[^]*?^(?=\\})`, "m");
const bodyOf = (name) => source.match(definition(name))[0];
const matches = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match.slice(1));
const numbered = (text, pattern) =>
  new Map(matches(text, pattern).map(([number, rest]) => [Number(number), rest]));

/** For each parse state, its pairs of a symbol and an action or, for a rule, a state. */
function readStates() {
  const large = numbered(bodyOf("ts_parse_table"), /\[STATE\((\d+)\)\] = \{([^}]*)/g);
  const small = bodyOf("ts_small_parse_table").split(/\[\d+\] = \d+,/);
  const inGroups = (row) =>
    matches(row, /(ACTIONS|STATE)\((\d+)\), \d+,([\w\s,]+?)(?=\w+\(|$)/g).flatMap(
      ([kind, value, symbols]) => symbols.match(/\w+/g).map((symbol) => [symbol, kind, value]),
    );
  return [
    ...Array.from(large.values(), (row) => () => matches(row, /\[(\w+)\] = (\w+)\((\d+)\)/g)),
    ...small.slice(1).map((row) => () => inGroups(row)),
  ];
}

/** The states and entries that the outline's tokens lead to, directly or by completing a rule. */
function findReachable(states, actions) {
  const wanted = `${OUTLINE_WORDS} ${OTHER_TOKENS}`.split(" ");
  const names = matches(bodyOf("ts_symbol_names"), /\[(\w+)\] = "(.*)",/g);
  const symbols = new Set(names.filter(([, name]) => wanted.includes(name)).map(([id]) => id));
  const rows = new Map([ERROR_STATE, START_STATE].map((state) => [state, []]));
  for (let known; known !== symbols.size;) {
    known = symbols.size;
    for (const state of rows.keys()) {
      const row = states[state]().filter(([symbol]) => symbols.has(symbol));
      rows.set(state, row);
      for (const [, kind, value] of row) {
        const steps = kind === "STATE" ? `SHIFT(${value})` : actions.get(Number(value));
        for (const [rule] of matches(steps, /REDUCE\((\w+)/g)) symbols.add(rule);
        for (const [next] of matches(steps, /SHIFT\w*\((\d+)/g)) {
          if (!rows.has(Number(next))) rows.set(Number(next), []);
        }
      }
    }
  }
  return rows;
}

/** Runs a state of the lexer on one character. Its C is also JavaScript, apart from the macros. */
function lexerStep(code, lookahead) {
  const script = code
    .replace(/'(\\.|[^'])'/g, "$&.charCodeAt(0)")
    .replace(/ACCEPT_TOKEN.*|END_STATE.*/g, "")
    .replace(/(ADVANCE|SKIP)\((\d+)\)/g, "return ['$1', $2]")
    .replace(/ADVANCE_MAP\(([^]*?)\n *\);/g, "{ const to = find([$1]); if (to) return to; }")
    .replace(/set_contains\((\w+), \d+, lookahead\)/g, (_, set) => {
      const ranges = bodyOf(set).replaceAll("{", "[").replaceAll("}", "]");
      return `contains([${ranges}])`;
    });
  const codeOf = (bound) => bound.charCodeAt?.(0) ?? bound;
  return runInNewContext(`(() => { ${script} })()`, {
    lookahead,
    eof: lookahead === 0,
    contains: (ranges) => ranges.some(([a, b]) => codeOf(a) <= lookahead && lookahead <= codeOf(b)),
    find(pairs) {
      const at = pairs.findIndex((key, index) => index % 2 === 0 && key === lookahead);
      return at >= 0 && ["ADVANCE", pairs[at + 1]];
    },
  });
}

/** Numbers things in the order in which they are first asked for. */
function numbering(...first) {
  const old = first;
  return { old, of: (key) => (old.includes(key) ? old.indexOf(key) : old.push(key) - 1) };
}

/** The lexer's states that `lexing` has numbered, and those that they lead to, as tables. */
function writeLexer(lexing) {
  const cases = numbered(bodyOf("ts_lex"), /case (\d+):([^]*?END_STATE)/g);
  const [tokens, moves] = [[], []];
  for (const state of lexing.old) {
    const code = cases.get(state);
    tokens.push(code.match(/ACCEPT_TOKEN\((\w+)\)/)?.[1] ?? -1);
    const steps = ALPHABET.map((character) => lexerStep(code, character));
    const move = ([kind, to]) => (kind === "SKIP" ? -1 : 1) * (lexing.of(to) + 1);
    moves.push(`{0, ${steps.map((step) => (step ? move(step) : 0))}}`);
  }
  return `
    static const uint8_t columns[128] = {${ALPHABET.map((code, at) => `[${code}] = ${at + 1}`)}};
    static const int16_t tokens[] = {${tokens}};
    static const int16_t moves[][${ALPHABET.length + 1}] = {${moves}};
    START_LEXER();
    if (tokens[state] >= 0) { ACCEPT_TOKEN(tokens[state]); }
    int move = moves[state][columns[lookahead & 127]];
    if (move > 0) ADVANCE(move - 1);
    if (move < 0) SKIP(-move - 1);
    END_STATE();\n`;
}

assert.match(source, /^#define LANGUAGE_VERSION 15$/m);
const actions = numbered(bodyOf("ts_parse_actions"), /\[(\d+)\] = (.*)/g);
const modes = numbered(bodyOf("ts_lex_modes"), /\[(\d+)\] = (.*)/g);
const rows = findReachable(readStates(), actions);

const parsing = numbering(...rows.keys());
const lexing = numbering();
const renumber = (text, pattern, { of }) => text.replace(pattern, (number) => of(Number(number)));
const places = new Map([[0, 0]]);
let nextPlace = 1;

function placeOfAction(action) {
  if (!places.has(action)) {
    places.set(action, nextPlace);
    nextPlace += 1 + Number(actions.get(action).match(/count = (\d+)/)[1]);
  }
  return places.get(action);
}

const writeEntry = ([symbol, kind, value]) =>
  `[${symbol}] = ${kind === "STATE" ? parsing.of(Number(value)) : placeOfAction(Number(value))}`;

// Every state gets a full row, which is quicker to look up in than the packed form.
const bodies = {
  ts_parse_table: Array.from(rows.values(), (row) => `{${row.map(writeEntry)}},\n`).join(""),
  ts_parse_actions: Array.from(places.keys(), (action) =>
    renumber(`${actions.get(action)}\n`, /(?<=SHIFT\w*\()\d+/g, parsing),
  ).join(""),
  ts_lex_modes: Array.from(rows.keys(), (state) =>
    renumber(`${modes.get(state)}\n`, /(?<=\.lex_state = )\d+/, lexing),
  ).join(""),
  ts_lex: writeLexer(lexing),
  ts_small_parse_table: "0\n",
  ts_small_parse_table_map: "0\n",
  // Only queries use these.
  ts_primary_state_ids: "0\n",
};
for (const [name, body] of Object.entries(bodies)) {
  source = source.replace(definition(name), () => body);
}
source = source.replace(/(?<=^#define (LARGE_)?STATE_COUNT )\d+/gm, rows.size);
process.stdout.write(source.replace("#pragma clang optimize off", ""));
