// All of a view's state is in the URL's fragment, so that it can be shared, and works in a saved file too.

export type Params = Record<string, string | number | undefined>;

export function here(): { path: string[]; params: URLSearchParams } {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean), params: new URLSearchParams(query) };
}

/** Those of these parameters that the URL has, to pass on to a query or to another view. */
export function paramsHere<Key extends string>(...keys: Key[]): Partial<Record<Key, string>> {
  const { params } = here();
  const found: Partial<Record<Key, string>> = {};
  for (const key of keys) found[key] = params.get(key) || undefined;
  return found;
}

export function href(path: string, params: Params = {}): string {
  return `#/${path}${queryOf(params)}`;
}

/** The same view with some parameters changed. */
export function hrefHere(changes: Params): string {
  const { path, params } = here();
  return href(path.join("/"), { ...Object.fromEntries(params), ...changes });
}

export function queryOf(params: Params): string {
  const pairs = Object.entries(params).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** Shows the same view with some parameters changed. Unlike a link, it leaves the reader where they were on the page. */
export function go(changes: Params): void {
  history.pushState(null, "", hrefHere(changes));
  window.dispatchEvent(new Event("go"));
}

/** Records what the view already shows, with no step in the history. */
export function remember(changes: Params): void {
  history.replaceState(history.state, "", hrefHere(changes));
}
