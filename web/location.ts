// All of a view's state is in the URL's fragment, so that it can be shared, and works in a saved file too.

export type Params = Record<string, string | number | undefined>;

export function here(): { path: string[]; params: URLSearchParams } {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean), params: new URLSearchParams(query) };
}

export function href(path: string, params: Params = {}): string {
  return `#/${path}${queryOf(params)}`;
}

export function queryOf(params: Params): string {
  const pairs = Object.entries(params).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** Shows the same view with some parameters changed. */
export function go(changes: Params): void {
  location.hash = changed(changes);
}

/** Records what the view already shows, with no step in the history. */
export function remember(changes: Params): void {
  history.replaceState(null, "", changed(changes));
}

function changed(changes: Params): string {
  const { path, params } = here();
  return href(path.join("/"), { ...Object.fromEntries(params), ...changes });
}
