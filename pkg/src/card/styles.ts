/** The card follows the system's light or dark setting, unless a page sets its `color-scheme`. */
const STYLES = /* css */ `
:host {
  display: block;
  color-scheme: light dark;
  --text: light-dark(#1b1f27, #e7eaf0);
  --muted: light-dark(#5a6372, #9aa4b5);
  --surface: light-dark(#ffffff, #191d25);
  --sunken: light-dark(#f3f5f8, #10131a);
  --line: light-dark(#d9dee6, #303745);
  --green: light-dark(#13703a, #62d191);
  --amber: light-dark(#8a5200, #f2b955);
  --red: light-dark(#b3261e, #ff8f85);
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
:host([hidden]), [hidden] { display: none; }
* { box-sizing: border-box; min-width: 0; }
p, pre, ul, dl, dd { margin: 0; }

.allow, .approve, .always, .created, ins { --tone: var(--green); }
.ask, .changed, .renamed, b.mode { --tone: var(--amber); }
.deny, .deleted, del { --tone: var(--red); }
.reject, .dismiss, .obstacle { --tone: var(--muted); }

.card {
  padding: 0.8rem 1rem;
  border: 1px solid color-mix(in srgb, var(--tone) 35%, var(--line));
  border-radius: 0.6rem;
  background: var(--surface);
  color: var(--text);
  font-size: 0.9rem;
  line-height: 1.45;
  overflow-wrap: anywhere;
}
header { display: flex; justify-content: space-between; gap: 1rem; margin-bottom: 0.55rem; }
#status { color: var(--tone); font-weight: 650; outline: none; }
#status::before { content: ""; display: inline-block; width: 0.6em; height: 0.6em; margin-right: 0.5em; border-radius: 50%; background: currentColor; }
.body { display: grid; gap: 0.55rem; }
.note, .rule, dt { color: var(--muted); font-size: 0.8rem; }
.error, .open dd, .open dt { color: var(--red); }

/* Words stand in the order in which the shell reads them. A <bdi> turns the letters of one. */
pre, code, .diff > * { direction: ltr; unicode-bidi: isolate-override; font-family: var(--mono); }
code { font-size: 0.92em; }
pre { overflow: hidden; font-size: 0.82rem; white-space: pre-wrap; tab-size: 4; }
q { unicode-bidi: isolate; }
.command, .output { padding: 0.55rem 0.7rem; border-radius: 0.4rem; background: var(--sunken); }
.command { font-size: 0.88rem; }
.output { max-height: 12rem; overflow-y: auto; }
.tool { color: var(--muted); }
mark {
  border-radius: 0.15rem;
  background: color-mix(in srgb, var(--tone) 16%, transparent);
  color: var(--tone);
  font-weight: 650;
  text-decoration: underline 2px;
  text-underline-offset: 0.25em;
}
mark.mode { background: none; color: inherit; font-weight: inherit; text-decoration: underline dotted 2px var(--tone); }
.invisible { margin: 0 1px; padding: 0 0.2em; border: 1px solid; border-radius: 0.2rem; color: var(--red); font: 0.75em var(--mono); }

.findings { display: grid; gap: 0.2rem; padding-left: 1.1rem; }
.findings li::marker, .findings code, b { color: var(--tone); }
.rule { margin-left: 0.3em; font-family: var(--mono); font-size: 0.72rem; }
.grant { display: flex; flex-wrap: wrap; gap: 0.3rem 2rem; padding-top: 0.55rem; border-top: 1px solid var(--line); }

.preview { display: grid; gap: 0.4rem; }
.file { overflow: hidden; border: 1px solid var(--line); border-radius: 0.4rem; }
.file > :first-child { padding: 0.3rem 0.6rem; background: var(--sunken); }
summary { cursor: pointer; outline-offset: -2px; }
.diff > * { display: block; padding: 0 0.6rem; text-decoration: none; }
ins, del { background: color-mix(in srgb, var(--tone) 14%, transparent); }
.hunk { color: var(--muted); }

.actions { display: flex; flex-wrap: wrap; gap: 0.5rem; }
.actions:not(:empty), #covers { margin-top: 0.65rem; }
button {
  padding: 0.4rem 0.9rem;
  border: 1px solid var(--line);
  border-radius: 0.4rem;
  background: var(--surface);
  color: inherit;
  font: inherit;
  font-weight: 550;
  cursor: pointer;
}
button:hover { border-color: var(--muted); }
button:focus-visible { outline: 2px solid var(--text); outline-offset: 2px; }
button[aria-disabled="true"] { cursor: default; }
button.fold { display: block; margin: 0.15rem 0; padding: 0.1rem 0.6rem; border-style: dashed; background: none; color: var(--muted); font: 0.78rem system-ui, sans-serif; }
.diff > .fold { margin: 0.3rem 0.6rem; }
#approve { border-color: transparent; background: var(--green); color: var(--surface); }
@media (pointer: coarse), (max-width: 30rem) {
  .actions button { flex: 1 1 40%; min-height: 2.75rem; }
  button.fold { min-height: 1.75rem; }
}
`;

let sheet: CSSStyleSheet | undefined;

export function attachStyledShadow(host: HTMLElement): ShadowRoot {
  const root = host.attachShadow({ mode: "open" });
  // A constructed sheet passes a Content-Security-Policy that forbids inline styles.
  if (!sheet) (sheet = new CSSStyleSheet()).replaceSync(STYLES);
  root.adoptedStyleSheets = [sheet];
  return root;
}
