// Draws a model's Markdown as elements. No markup is ever parsed by the browser, and no image is
// fetched, since its address could carry away what the model has read.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { h, type FunctionalComponent, type VNodeChild } from "vue";

const drawAll = (tokens: Token[] = []): VNodeChild[] =>
  tokens.map((token) => draw(token as MarkedToken));

function drawTable({ header, rows }: Tokens.Table): VNodeChild {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h(
      "tr",
      cells.map((cell) => h(tag, drawAll(cell.tokens))),
    );
  return h("table", [row("th", header), ...rows.map((cells) => row("td", cells))]);
}

function draw(token: MarkedToken): VNodeChild {
  switch (token.type) {
    case "paragraph":
      return h("p", drawAll(token.tokens));
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, drawAll(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, drawAll(token.tokens));
    case "br":
    case "hr":
      return h(token.type);
    case "code":
      return h("pre", h("code", token.text));
    case "codespan":
      return h("code", token.text);
    case "list":
      return h(
        token.ordered ? "ol" : "ul",
        { start: token.start || undefined },
        drawAll(token.items),
      );
    case "list_item":
      return h("li", drawAll(token.tokens));
    case "table":
      return drawTable(token);
    case "link":
    case "image": {
      const label = token.type === "link" ? drawAll(token.tokens) : [token.text || "image"];
      const attributes = {
        href: token.href,
        title: token.href,
        target: "_blank",
        rel: "noreferrer",
      };
      return /^https?:\/\//i.test(token.href) ? h("a", attributes, label) : label;
    }
    case "text":
      return token.tokens ? drawAll(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "def":
      return null;
    default:
      return token.raw;
  }
}

export const MarkdownText: FunctionalComponent<{ text: string }> = ({ text }) =>
  h("div", { class: "markdown" }, drawAll(Lexer.lex(text)));
MarkdownText.props = ["text"];
