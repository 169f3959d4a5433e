import { printable } from "../base/printable.ts";

export type Child = Node | string | number | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | undefined | EventListener>;

/** The only way that the page makes elements. A string is always a text node, so users' text is never markup. */
export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return dress(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...nodes(children));
}

export function swatch(colour: string): HTMLElement {
  const element = h("span", { class: "swatch" });
  element.style.background = colour;
  return element;
}

/** A labelled drop-down. `choices` maps each value to its words. */
export function choice(
  label: string,
  choices: Record<string, string>,
  value: string,
  onChange: (value: string) => void,
): HTMLElement {
  const all = Object.hasOwn(choices, value) ? choices : { ...choices, [value]: value };
  const options = Object.entries(all).map(([key, words]) =>
    h("option", { value: key, selected: key === value }, words),
  );
  const select = h("select", { "aria-label": label, onchange: () => onChange(select.value) }, options);
  return h("label", {}, label, " ", select);
}

function dress<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children: Child[]): (Node | string)[] {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child === null || child === undefined || child === false) return [];
    return child instanceof Node ? child : printable(String(child));
  });
}
