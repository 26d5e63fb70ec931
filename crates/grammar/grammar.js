// The outline of a shell script: its keywords and operators, with a stand-in for all that holds
// words. `for f in *.md; do wc "$f" | tail -1; done` has the outline `fdc|c;D`.
//
// Each token is one character, as `Token` in crates/policy/src/shell/outline.rs writes it.
// After a change, run `./x grammar`.

const COMMAND = "c";
const REDIRECTS = ">";
const FUNCTION_HEAD = "n";
const [AND, OR] = ["a", "o"];
const [IF, THEN, ELIF, ELSE, FI] = ["i", "t", "l", "e", "I"];
const [WHILE, FOR_HEAD, DO, DONE] = ["w", "f", "d", "D"];
const [CASE_HEAD, PATTERNS, ARM_END, ESAC] = ["s", "p", "P", "S"];

const separated = (item, separator) => seq(item, repeat(seq(separator, item)));

export default grammar({
  name: "outline",
  extras: () => [],
  inline: ($) => [$._command, $._compound, $._pipeline, $._end, $._arm],
  rules: {
    script: ($) => $._list,

    body: ($) => $._list,
    _list: ($) => seq(repeat(seq($._chain, $._end)), $._chain, optional($._end)),
    _end: () => choice(";", "\n", seq("&", optional("\n"))),
    _chain: ($) => separated($._pipeline, choice(AND, OR)),
    _pipeline: ($) => seq(repeat("!"), separated($._command, "|")),
    _command: ($) => choice(COMMAND, $.function, $._compound),

    function: ($) => seq(FUNCTION_HEAD, $._compound),
    _compound: ($) => choice($.subshell, $.group, $.if, $.while, $.for, $.case),
    subshell: ($) => seq("(", $.body, ")", optional(REDIRECTS)),
    group: ($) => seq("{", $.body, "}", optional(REDIRECTS)),
    if: ($) =>
      seq(
        IF,
        separated(seq($.body, THEN, $.body), ELIF),
        optional(seq(ELSE, $.body)),
        FI,
        optional(REDIRECTS),
      ),
    while: ($) => seq(WHILE, $.body, DO, $.body, DONE, optional(REDIRECTS)),
    for: ($) => seq(FOR_HEAD, DO, $.body, DONE, optional(REDIRECTS)),
    case: ($) =>
      seq(CASE_HEAD, repeat(seq($._arm, ARM_END)), optional($._arm), ESAC, optional(REDIRECTS)),
    _arm: ($) => seq(PATTERNS, optional($.body)),
  },
});
