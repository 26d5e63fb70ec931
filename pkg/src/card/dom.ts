// Builds elements. Nothing here parses markup, so text from a call always stays text.

export type Child = Node | string | false | null | undefined;

/** Lets a server-side render import the elements. */
export const Base = globalThis.HTMLElement ?? class {};

/**
 * Controls, format and direction characters, blanks that aren't a plain space, and anything else
 * that draws nothing. Newlines and tabs show as themselves.
 */
const INVISIBLE = String.raw`[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[\n\t ]]{1,64}`;
const RIGHT_TO_LEFT = String.raw`[\p{L}&&[\p{scx=Hebr}\p{scx=Arab}\p{scx=Syrc}\p{scx=Thaa}\p{scx=Nkoo}]]`;
const VOWEL_MARK = String.raw`[\p{M}--\p{Default_Ignorable_Code_Point}]`;
/** Persian spells some words with a non-joiner between two letters. */
const NON_JOINER = String.raw`\u200c(?=[\p{L}&&\p{scx=Arab}])`;
const WORD = `${RIGHT_TO_LEFT}(?:${RIGHT_TO_LEFT}|${VOWEL_MARK}|${NON_JOINER})*`;
/** The joiners and selectors inside a standard emoji hide nothing. */
const SPECIAL = new RegExp(String.raw`\p{RGI_Emoji}|(${WORD})|(${INVISIBLE})`, "gv");

/** In these, words stand in the order in which the shell reads them. */
const CODE_TAGS = new Set(["pre", "code", "samp", "mark", "ins", "del"]);

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

function plain(tag: string, text: string, properties: Partial<HTMLElement> = {}): HTMLElement {
  return Object.assign(document.createElement(tag), properties, { textContent: text });
}

function appendVisibly(parent: Element, text: string): void {
  let done = 0;
  for (const match of /[^\n\t -~]/.test(text) ? text.matchAll(SPECIAL) : []) {
    const [whole, word, invisible] = match;
    if (!invisible && !(word && CODE_TAGS.has(parent.localName))) continue;
    const badge = { className: "invisible", title: "Invisible character" };
    parent.append(
      text.slice(done, match.index),
      word ? plain("bdi", word) : plain("span", Array.from(whole, codePoint).join(" "), badge),
    );
    done = match.index + whole.length;
  }
  parent.append(text.slice(done));
}

/** Every string child has its invisible characters spelled out. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: (Child | Child[])[]
): HTMLElementTagNameMap[Tag] {
  const result = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) result.setAttribute(name, value);
  for (const child of children.flat()) {
    if (typeof child === "string") appendVisibly(result, child);
    else if (child) result.append(child);
  }
  return result;
}

export function codes(values: string[]): Child[] {
  return values.flatMap((value, index) => [index > 0 && ", ", element("code", {}, value)]);
}

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A page may have set properties before the element was defined. They would hide its setters. */
export function adoptEarlyProperties<Host extends object>(host: Host, names: (keyof Host)[]): void {
  for (const name of names.filter((name) => Object.hasOwn(host, name))) {
    const value = host[name];
    Reflect.deleteProperty(host, name);
    Reflect.set(host, name, value);
  }
}
